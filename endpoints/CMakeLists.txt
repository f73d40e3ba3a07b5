baton_library(endpoints PUBLIC baton::base PRIVATE PkgConfig::BATON_ISAL fmt::fmt)
