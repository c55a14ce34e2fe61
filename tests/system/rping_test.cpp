// Against a peer that we did not write: rdma-core's rping, in both roles.

#include "harness/system_test.hpp"

namespace krping::test {
namespace {

class Rping : public OptionsTest {
 protected:
  Process rping(const std::string& arguments) const {
    return Process(fmt::format("rping -a {} -p {} {}", guest::addr(), port, arguments));
  }

 private:
  guest::SiwGrace grace_;
};

TEST_P(Rping, AsClient) {
  Job serving = listen(server(GetParam()));
  Process peer = rping("-c -C 5 -S 4097 -V -v");
  ASSERT_EQ(peer.wait(), 0) << peer.output();
  EXPECT_THAT(peer.output(), HasSubstr("rdma-ping-4: EFG"));
  EXPECT_THAT(serving.wait(), AllOf(Passed(), Reports("iterations", "5"), Reports("write_bytes", "20485")));
}

TEST_P(Rping, AsServer) {
  Process peer = rping("-s -S 4097");
  guest::awaitListener(port);
  EXPECT_THAT(run(client(fmt::format("{},count=5,size=4097,validate", GetParam()))),
              AllOf(Passed(), Reports("iterations", "5")));
}

INSTANTIATE_TEST_SUITE_P(, Rping, testing::Values("mem_mode=reg", "mem_mode=mr", "mem_mode=dma"),
                         optionsName);

}  // namespace
}  // namespace krping::test
