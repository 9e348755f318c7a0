# Applies what every target of the project shares: language level, warnings and the include root.
function(halfmq_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_definitions(${target} PRIVATE HALFMQ_VERSION="${PROJECT_VERSION}")
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wnon-virtual-dtor
    # Designated initializers leave fields at their defaults on purpose.
    $<$<NOT:$<BOOL:$<TARGET_PROPERTY:HALFMQ_AS_APPLICATION>>>:-Wno-missing-field-initializers>
    # GCC 12 reports overlapping copies inside std::string's operator+ that cannot happen (GCC bug 105329).
    $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>
    # In a unity build, it takes each source for a header.
    $<$<AND:$<CXX_COMPILER_ID:GNU>,$<BOOL:${CMAKE_UNITY_BUILD}>>:-Wno-subobject-linkage>
    $<$<BOOL:${HALFMQ_WARNINGS_AS_ERRORS}>:-Werror>)
endfunction()

# halfmq_library(NAME SOURCE...) makes the static library halfmq_NAME, also known as halfmq::NAME.
function(halfmq_library name)
  add_library(halfmq_${name} STATIC ${ARGN})
  add_library(halfmq::${name} ALIAS halfmq_${name})
  halfmq_configure(halfmq_${name})
endfunction()

# halfmq_folders(NAME FOLDER...) is a library of all the sources in those folders, and below them.
function(halfmq_folders name)
  list(TRANSFORM ARGN APPEND /*.cpp OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  halfmq_library(${name} ${sources})
endfunction()

# halfmq_schema(TARGET FOLDER/NAME) adds the code for FOLDER/NAME.proto.
function(halfmq_schema target schema)
  set(generated ${PROJECT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${generated})
  add_custom_command(
    OUTPUT ${generated}/${schema}.pb.cc ${generated}/${schema}.pb.h
    COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR} --cpp_out ${generated} ${PROJECT_SOURCE_DIR}/${schema}.proto
    DEPENDS ${PROJECT_SOURCE_DIR}/${schema}.proto)
  target_sources(${target} PRIVATE ${generated}/${schema}.pb.cc)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} SYSTEM PUBLIC ${generated})
  target_link_libraries(${target} PUBLIC protobuf::libprotobuf-lite)
endfunction()

# halfmq_ship(NAME) is for the libraries that make up the SDKs. Each may end up inside a user's shared library.
function(halfmq_ship name)
  set_target_properties(halfmq_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_options(halfmq_${name} PRIVATE -fno-semantic-interposition)
endfunction()

# halfmq_sdk(NAME SOURCE...) is a library whose public headers are in the folder's include/.
function(halfmq_sdk name)
  halfmq_library(${name} ${ARGN})
  halfmq_ship(${name})
  target_include_directories(halfmq_${name} PUBLIC include)
  target_link_libraries(halfmq_${name} PRIVATE halfmq::proto Boost::headers Threads::Threads)
endfunction()

# halfmq_program(NAME SOURCE...) makes build/bin/NAME.
function(halfmq_program name)
  add_executable(${name} ${ARGN})
  add_dependencies(programs ${name})
  halfmq_configure(${name})
endfunction()
