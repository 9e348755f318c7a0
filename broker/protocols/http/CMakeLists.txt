find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS url)

# The page is compiled in, as it is.
foreach(file index.html style.css app.js dom.js charts.js views.js)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${file})
  file(READ page/${file} text)
  string(APPEND assets "{\"/${file}\", R\"asset(${text})asset\"},\n")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/page.inc CONTENT "@assets@" @ONLY)

halfmq_folders(http .)
target_link_libraries(halfmq_http PUBLIC halfmq::protocols PRIVATE Boost::json Boost::url fmt::fmt)
