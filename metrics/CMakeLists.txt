find_package(prometheus-cpp REQUIRED)
baton_library(metrics PUBLIC baton::rpc PRIVATE prometheus-cpp::pull)
