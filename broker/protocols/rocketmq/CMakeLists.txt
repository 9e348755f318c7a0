find_package(ZLIB REQUIRED)
pkg_check_modules(compressors REQUIRED IMPORTED_TARGET liblz4 libzstd)

pkg_check_modules(nghttp2 REQUIRED IMPORTED_TARGET libnghttp2)

add_library(halfmq_grpc_schemas STATIC)
halfmq_schema(halfmq_grpc_schemas broker/protocols/rocketmq/grpc/messaging)

halfmq_folders(rocketmq .)
target_link_libraries(halfmq_rocketmq PUBLIC halfmq::protocols halfmq_grpc_schemas
  PRIVATE Boost::json fmt::fmt OpenSSL::Crypto PkgConfig::compressors PkgConfig::isal PkgConfig::nghttp2 ZLIB::ZLIB)
