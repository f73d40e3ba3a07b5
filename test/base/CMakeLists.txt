baton_test(base baton::base)
