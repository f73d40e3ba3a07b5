# One Debian package with the command, the libraries and their headers.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Baton maintainers")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "A C++20 RPC framework in the shape of Apache Spark's RpcEnv: its libraries and\nheaders, and the baton command.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ${BUILD_SHARED_LIBS})

# What no binary names: the libraries in Baton's public headers, and SASL's mechanisms, which it loads at run time.
set(depends libexpected-dev libcereal-dev libsasl2-modules)
if(NOT BUILD_SHARED_LIBS)
  list(APPEND depends pkg-config libcaf-dev libuv1-dev libspdlog-dev libfmt-dev libisal-dev libssl-dev libsasl2-dev)
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS prometheus-cpp-dev)
endif()
list(JOIN depends ", " CPACK_DEBIAN_PACKAGE_DEPENDS)

include(CPack)
