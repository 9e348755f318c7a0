# Generated code is a target of its own, and a system include, so that the project's warnings leave it alone.
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_library(halfmq_schemas STATIC)
foreach(schema vocabulary workflow wire record checkpoint)
  add_custom_command(
    OUTPUT ${generated}/proto/${schema}.pb.cc ${generated}/proto/${schema}.pb.h
    COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR} --cpp_out ${generated} ${CMAKE_CURRENT_SOURCE_DIR}/${schema}.proto
    DEPENDS ${schema}.proto)
  target_sources(halfmq_schemas PRIVATE ${generated}/proto/${schema}.pb.cc)
endforeach()
target_compile_features(halfmq_schemas PUBLIC cxx_std_20)
target_include_directories(halfmq_schemas SYSTEM PUBLIC ${generated})
target_link_libraries(halfmq_schemas PUBLIC protobuf::libprotobuf-lite)

halfmq_library(proto endpoint.cpp framing.cpp limits.cpp text.cpp workflow_limits.cpp)
target_link_libraries(halfmq_proto PUBLIC halfmq_schemas PRIVATE Boost::headers)
