pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)
waybill_library(engine USES interfaces as2 smime mime cms xml x12 edifact formats mail pgp evidence
                LIBRARIES Boost::json Boost::url PkgConfig::prometheus fmt::fmt spdlog::spdlog)
