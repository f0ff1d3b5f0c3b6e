# Arrow::arrow_shared and Parquet::parquet_shared, from their CMake packages or from pyarrow's wheel.
set(SQUALL_PYARROW "" CACHE PATH "The folder of a pyarrow wheel, to take Arrow and Parquet from")
if(NOT SQUALL_PYARROW)
  find_package(Arrow CONFIG REQUIRED)
  find_package(Parquet CONFIG REQUIRED)
  return()
endif()

foreach(package Arrow Parquet)
  string(TOLOWER ${package} name)
  file(GLOB libraries ${SQUALL_PYARROW}/lib${name}.so.*)
  list(GET libraries 0 library)
  add_library(${package}::${name}_shared SHARED IMPORTED)
  set_target_properties(${package}::${name}_shared PROPERTIES
    IMPORTED_LOCATION ${library} INTERFACE_INCLUDE_DIRECTORIES ${SQUALL_PYARROW}/include)
endforeach()

# Later wheels, such as pyarrow 27's, have each object store in a library of its own.
file(GLOB stores ${SQUALL_PYARROW}/libarrow_s3.so.* ${SQUALL_PYARROW}/libarrow_gcs.so.*)
target_link_libraries(Arrow::arrow_shared INTERFACE ${stores})
