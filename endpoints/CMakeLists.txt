baton_library(endpoints PUBLIC baton::rpc PRIVATE PkgConfig::BATON_ISAL fmt::fmt)

# One translation unit for each folder parses the RPC headers a few times instead of forty.
if(NOT CMAKE_UNITY_BUILD)
  set_target_properties(baton_endpoints PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(folder client server spark store)
    file(GLOB_RECURSE group CONFIGURE_DEPENDS src/${folder}/*.cpp)
    set_source_files_properties(${group} PROPERTIES UNITY_GROUP ${folder})
  endforeach()
endif()
