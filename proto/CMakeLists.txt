# Generated code is a target of its own, and a system include, so that the project's warnings leave it alone.
add_library(halfmq_schemas STATIC)
foreach(schema vocabulary workflow database backup wire record checkpoint peer)
  halfmq_schema(halfmq_schemas proto/${schema})
endforeach()

halfmq_library(proto endpoint.cpp framing.cpp limits.cpp text.cpp workflow_limits.cpp)
target_link_libraries(halfmq_proto PUBLIC halfmq_schemas PRIVATE Boost::headers OpenSSL::Crypto)
halfmq_ship(schemas)
halfmq_ship(proto)

halfmq_library(net net/stream.cpp)
halfmq_ship(net)
target_link_libraries(halfmq_net PRIVATE Boost::headers OpenSSL::SSL)
