# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
Name:           krping
Version:        1.1.0
Release:        1%{?dist}
Summary:        Tests for RDMA drivers and adapters
License:        GPL-2.0-only OR BSD-2-Clause
Source0:        %{name}-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64

%if 0%{?suse_version}
%global new_cxx gcc12-c++
BuildRequires:  ninja nlohmann_json-devel
%else
%global new_cxx gcc-toolset-12-gcc-c++
BuildRequires:  ninja-build json-devel
%endif
%global cxx (gcc-c++ >= 12 or %{new_cxx})
%global module_source %{_usrsrc}/%{name}-%{version}

BuildRequires:  %{cxx}
BuildRequires:  cmake >= 3.22
BuildRequires:  make cli11-devel fmt-devel libnl3-devel rdma-core-devel
Recommends:     %{name}-dkms = %{version}-%{release}
Suggests:       gnuplot

%description
krping tests an RDMA driver through the kernel's verbs. This package has the
program that drives the kernel module, checks a whole device and compares
results. It can also run the tests on rdma-core, without the module.

%package dkms
Summary:        Tests for RDMA drivers and adapters: the kernel module, for DKMS
BuildArch:      noarch
Requires:       dkms make %{cxx}
Requires(preun): dkms

%description dkms
The source of the module rdma_krping, which DKMS builds for each kernel whose
headers are installed.

%prep
%setup -q

%build
make tools V=1

%install
make install-tools DESTDIR=%{buildroot} PREFIX=%{_prefix}
mkdir -p %{buildroot}%{module_source}
{ echo dkms.conf; tools/dev/module-sources; } | xargs cp --parents -t %{buildroot}%{module_source}

# An upgrade runs the old package's preun after the new one's post, so the build comes after both.
%posttrans dkms
dkms install %{name}/%{version} ||
	echo "krping: install this kernel's headers, then run: dkms install %{name}/%{version}" >&2

%preun dkms
dkms remove %{name}/%{version} --all || :

%files
%license LICENSE LICENSES
%doc README.md Documentation
%{_bindir}/krping
%{_mandir}/man1/krping.1*
%{_datadir}/bash-completion/completions/krping

%files dkms
%license LICENSE LICENSES
%{module_source}
