# Enforces the layers: fails if a file under FOLDER includes a header from a folder of src/ that is
# not listed in ALLOWED ("a|b|c").
file(GLOB_RECURSE files ${FOLDER}/*.cpp ${FOLDER}/*.hpp)
foreach(file IN LISTS files)
  file(STRINGS ${file} includes REGEX "^#include (\"|<boost/beast)")
  list(FILTER includes EXCLUDE REGEX "\"(${ALLOWED})/")
  if(FOLDER MATCHES "/http$")
    list(FILTER includes EXCLUDE REGEX "<boost/beast")
  endif()
  if(includes)
    message(FATAL_ERROR "${file} reaches outside its layer: ${includes}")
  endif()
endforeach()
file(WRITE ${STAMP} "")
