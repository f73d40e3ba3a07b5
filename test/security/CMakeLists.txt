set(certificates ${CMAKE_CURRENT_BINARY_DIR}/certificates)
add_custom_command(OUTPUT ${certificates}/locked.key
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/make-certificates.sh ${certificates}
  DEPENDS make-certificates.sh)
add_custom_target(test_certificates DEPENDS ${certificates}/locked.key)

baton_test(security baton::baton OpenSSL::SSL)
add_dependencies(security_test test_certificates baton_cli)
target_include_directories(security_test PRIVATE ${PROJECT_SOURCE_DIR}/transport/src)
target_compile_definitions(security_test PRIVATE BATON_TEST_CERTIFICATES="${certificates}"
                                                 BATON_COMMAND="$<TARGET_FILE:baton_cli>")
