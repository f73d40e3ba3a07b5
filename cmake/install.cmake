# What `cmake --install` and CPack ship: libraries, headers, the command, and the files by which builds find them.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/baton)

function(baton_install_library name export)
  set_target_properties(baton_${name} PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS baton_${name} EXPORT ${export} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(DIRECTORY ${name}/include/ TYPE INCLUDE)
endfunction()

foreach(library IN LISTS baton_libraries ITEMS testkit)
  baton_install_library(${library} baton-targets)
endforeach()
set_target_properties(baton_baton PROPERTIES EXPORT_NAME baton)
install(TARGETS baton_baton EXPORT baton-targets)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT baton-targets NAMESPACE baton:: DESTINATION ${package_dir})

# A component of its own, so that only its users need prometheus-cpp.
if(TARGET baton_metrics)
  baton_install_library(metrics baton-metrics-targets)
  install(EXPORT baton-metrics-targets NAMESPACE baton:: DESTINATION ${package_dir})
endif()

if(TARGET baton_cli)
  file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  if(BUILD_SHARED_LIBS)
    set_target_properties(baton_cli PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib})
  endif()
  install(TARGETS baton_cli)
endif()

configure_file(cmake/baton-config.cmake.in baton-config.cmake @ONLY)
write_basic_package_version_file(baton-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/baton-config.cmake ${PROJECT_BINARY_DIR}/baton-config-version.cmake
              cmake/dependencies.cmake
        DESTINATION ${package_dir})

# Paths are relative to the .pc file, so the prefix may be chosen or moved after the build.
file(RELATIVE_PATH pkgconfig_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(link_flags ${baton_libraries})
list(REVERSE link_flags)
list(TRANSFORM link_flags PREPEND -lbaton_)
list(JOIN link_flags " " link_flags)
if(NOT BUILD_SHARED_LIBS)
  set(required_modules "libuv libisal libsasl2 openssl spdlog fmt")
  string(APPEND link_flags " -lcaf_core")
endif()
configure_file(cmake/baton.pc.in baton.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/baton.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/debian.cmake)
endif()
