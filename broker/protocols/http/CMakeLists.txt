find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS url)

# The page is compiled in, as it is.
file(GLOB files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/page CONFIGURE_DEPENDS page/*)
foreach(file ${files})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${file})
  file(READ page/${file} text)
  string(APPEND assets "{\"/${file}\", R\"asset(${text})asset\"},\n")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/page.inc CONTENT "@assets@" @ONLY)

halfmq_folders(http .)
target_link_libraries(halfmq_http PUBLIC halfmq::listing halfmq::protocols PRIVATE Boost::url fmt::fmt)
