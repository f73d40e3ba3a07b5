baton_library(serialization PUBLIC baton::base cereal::cereal)
