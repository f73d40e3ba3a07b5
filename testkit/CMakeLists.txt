baton_library(testkit PUBLIC baton::rpc)
