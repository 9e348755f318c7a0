file(GLOB sources CONFIGURE_DEPENDS *.cpp admin/*.cpp connection/*.cpp sql/*.cpp)
halfmq_sdk(client ${sources})
target_link_libraries(halfmq_client PRIVATE halfmq::net OpenSSL::Crypto)

add_subdirectory(adapters)
