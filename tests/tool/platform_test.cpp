// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What the module's build makes of hosts that are unlike this one: their compilers, OFEDs and kernels.
#include <fmt/core.h>
#include <krping/engine.h>

#include "tests/system/harness/tool.hpp"

namespace krping::test {
namespace {

class Platform : public testing::Test {
 protected:
  Platform() {
    put("kdir/include/generated/utsrelease.h", R"(#define UTS_RELEASE "5.14.0-427")");
    shell(fmt::format("mkdir {0}/bin && ln -s /usr/bin/{{cut,find,grep,seq}} {0}/bin", host_));
  }
  ~Platform() override { shell("rm -r " + host_); }

  void put(const std::string& path, const std::string& text) const {
    shell(fmt::format("install -D {} {}/{}", scratchFile("put", "#!/bin/sh\n" + text + "\n"), host_, path));
  }
  void putCompiler(const std::string& name, bool newEnough, const char* kind = "gcc") const {
    put("bin/" + name, fmt::format("echo {} {}", kind, newEnough ? "__cpp_lib_expected" : ""));
  }
  void putOfed(const std::string& folder) const {
    for (const char* file : {"/Module.symvers", "/include/rdma/ib_verbs.h"})
      put("usr/src/" + folder + file, "");
  }

  Ran there(const std::string& line) const {
    return runShell(fmt::format("unset OFA_DIR KRPING_CXX; export host={}; PATH=$host/bin; {}", host_, line));
  }
  Ran findOfed(const std::string& setting = "") const {
    return there(setting + " kbuild/find-ofed $host/kdir $host");
  }
  std::string ofed(const std::string& folder) const { return host_ + "/usr/src/" + folder + "\n"; }

 private:
  const std::string host_ = scratch("host");
};

TEST_F(Platform, CxxIsTheKernelsCompilerOrTheOldestThatWillDo) {
  putCompiler("gcc", false);
  const Ran none = there("kbuild/find-cxx gcc");
  EXPECT_THAT(none, Exits(1, "name it in KRPING_CXX"));
  EXPECT_EQ(none.out, "");
  for (const std::string name : {"g++-14", "g++-12", "gcc"}) {
    putCompiler(name, true);
    EXPECT_EQ(there("kbuild/find-cxx gcc").out, name + "\n");
  }
}

TEST_F(Platform, CxxIsOfTheKernelsKindAndForItsMachine) {
  putCompiler("g++", true);
  putCompiler("clang", false, "clang");
  EXPECT_THAT(there("kbuild/find-cxx clang"), Exits(1));
  EXPECT_THAT(there("kbuild/find-cxx arm-gcc arm-"), Exits(1));
  putCompiler("clang++-20", true, "clang");
  putCompiler("arm-g++-13", true);
  EXPECT_EQ(there("kbuild/find-cxx clang").out, "clang++-20\n");
  EXPECT_EQ(there("kbuild/find-cxx arm-gcc arm-").out, "arm-g++-13\n");
}

TEST_F(Platform, ANamedCxxIsUsedOrRefused) {
  putCompiler("gcc", true);
  putCompiler("new", true);
  putCompiler("old", false);
  EXPECT_EQ(there("KRPING_CXX='new -pipe' kbuild/find-cxx gcc").out, "new -pipe\n");
  EXPECT_THAT(there("KRPING_CXX=old kbuild/find-cxx gcc"), Exits(1, "\"old\" is older"));
}

TEST(Kbuild, CxxTakesTheFlagsOfGcc7) {
  EXPECT_THAT(runShell("make -s -f kbuild/cxx.mk _c_flags=--param=allow-store-data-races=0 depfile=/dev/null "
                       "--eval 'try: ; g++ $(cxx_flags) -v -E -x c++ /dev/null' try"),
              Exits(0, "-fno-allow-store-data-races"));
}

TEST_F(Platform, OfedIsThatOfTheKernel) {
  putOfed("ofa_kernel/x86_64/5.14.0-70");
  putOfed("ofa_kernel/default");
  EXPECT_THAT(findOfed(), Exits(0));
  EXPECT_EQ(findOfed().out, "");
  for (const char* folder : {"ofa_kernel/5.14.0-427", "ofa_kernel-dkms/x86_64/5.14.0-427"}) {
    putOfed(folder);
    EXPECT_EQ(findOfed().out, ofed(folder));
  }
  EXPECT_EQ(findOfed("OFA_DIR=").out, "");
  EXPECT_EQ(findOfed("OFA_DIR=$host/usr/src/ofa_kernel/default").out, ofed("ofa_kernel/default"));
}

TEST_F(Platform, AKernelThatBorrowsAnOfedGetsTheDefault) {
  put("lib/modules/5.14.0-427/weak-updates/mlnx-ofa_kernel/compat/mlx_compat.ko", "");
  EXPECT_THAT(findOfed(), Exits(1, "but not its headers"));
  putOfed("ofa_kernel/default");
  EXPECT_EQ(findOfed().out, ofed("ofa_kernel/default"));
}

TEST_F(Platform, HeadersThatAnOfedLeftBehindAreIgnored) {
  putOfed("ofa_kernel-dkms/x86_64/5.14.0-427");
  put("lib/modules/5.14.0-427/kernel/ib_core.ko", "");
  EXPECT_THAT(findOfed(), Exits(0));
  EXPECT_EQ(findOfed().out, "");
  put("lib/modules/5.14.0-427/updates/dkms/mlx_compat.ko.zst", "");
  EXPECT_EQ(findOfed().out, ofed("ofa_kernel-dkms/x86_64/5.14.0-427"));
}

TEST_F(Platform, AWrongOfaDirIsRefused) {
  EXPECT_THAT(findOfed("OFA_DIR=$host"), Exits(1, "lacks Module.symvers"));
  EXPECT_THAT(findOfed("OFA_DIR=ofed"), Exits(1, "must start with a slash"));
}

TEST_F(Platform, DkmsGoesByWhatAKernelHas) {
  const auto setting = [&](const std::string& name) {
    return there(
               "kernelver=5.14.0-427 kernel_source_dir=$host/kdir dkms_tree=$host; . ./dkms.conf; echo -n $" +
               name)
        .out;
  };
  const auto skips = [&](const char* config, const char* symbols) {
    put("kdir/.config", config);
    put("kdir/Module.symvers", symbols);
    return setting("BUILD_EXCLUSIVE_KERNEL") == "^$";
  };
  EXPECT_FALSE(skips("CONFIG_64BIT=y", "kthread_func rdma_set_min_rnr_timer"));
  EXPECT_TRUE(skips("CONFIG_X86_32=y", "kthread_func rdma_set_min_rnr_timer"));
  EXPECT_TRUE(skips("CONFIG_64BIT=y", "kthread_func rdma_connect"));
  EXPECT_TRUE(skips("CONFIG_64BIT=y", "kthread_data rdma_set_min_rnr_timer"));
  EXPECT_EQ(setting("BUILD_DEPENDS"), "");
  put("mlnx-ofed-kernel/version", "");
  EXPECT_EQ(setting("BUILD_DEPENDS"), "mlnx-ofed-kernel");
  EXPECT_EQ(there("OFA_DIR= dkms_tree=$host; . ./dkms.conf; echo -n $BUILD_DEPENDS").out, "");
}

TEST(Packages, AllHaveTheProgramsVersion) {
  EXPECT_THAT(readFile("krping.spec"), testing::ContainsRegex("\nVersion: +" KRPING_VERSION "\n"));
  EXPECT_THAT(readFile("dkms.conf"), testing::HasSubstr("VERSION=\"" KRPING_VERSION "\""));
  EXPECT_THAT(readFile("debian/changelog"), testing::StartsWith("krping (" KRPING_VERSION ")"));
}

}  // namespace
}  // namespace krping::test
