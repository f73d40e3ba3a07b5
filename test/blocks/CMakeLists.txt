baton_test(blocks baton::baton baton::testkit)
set_target_properties(blocks_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
