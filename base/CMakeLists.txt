baton_library(base PUBLIC tl::expected Threads::Threads PRIVATE spdlog::spdlog fmt::fmt)
