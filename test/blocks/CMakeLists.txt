baton_test(blocks baton::baton)
