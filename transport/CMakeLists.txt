baton_library(transport PUBLIC baton::serialization PRIVATE PkgConfig::BATON_UV OpenSSL::SSL PkgConfig::BATON_SASL)
