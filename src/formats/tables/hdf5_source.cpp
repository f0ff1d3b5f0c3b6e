// Reads an HDF5 file as a table in which each dataset is a column. A dataset's first dimension
// counts the rows, and any other dimensions are flattened into one vector for each row.
#include <arrow/array.h>
#include <arrow/array/builder_binary.h>
#include <arrow/buffer.h>
#include <hdf5.h>

#include <cstring>
#include <deque>
#include <mutex>

#include "base/text.h"
#include "formats/tables/arrow_status.h"
#include "formats/tables/source.h"

namespace squall {
namespace {

/// Owns an identifier of any kind.
class Handle {
 public:
  explicit Handle(hid_t id) : id_(id) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() {
    if (id_ >= 0) H5Idec_ref(id_);
  }
  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

/// Takes the lock that every use of HDF5 needs, because the library may have been built without
/// thread safety. It also stops the library from printing its own errors.
std::unique_lock<std::mutex> enter_library() {
  static std::mutex mutex;
  std::unique_lock lock(mutex);
  H5Eset_auto(H5E_DEFAULT, nullptr, nullptr);
  return lock;
}

hid_t open_file(const std::string& path) {
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
  // The chunk cache is enlarged, because a compressed chunk that does not fit in it would be
  // unpacked again for each batch.
  H5Pset_cache(access, 0, 10007, size_t{16} << 20, 1);
  H5Pset_file_locking(access, /*use_file_locking=*/true, /*ignore_when_disabled=*/true);
  const hid_t file = H5Fopen(path.c_str(), H5F_ACC_RDONLY, access);
  if (file < 0) reject("{} is not a whole HDF5 file, or another program is writing it", path);
  return file;
}

std::vector<std::string> dataset_names(hid_t file) {
  std::vector<std::string> names;
  const auto note = [](hid_t /*root*/, const char* name, const H5O_info2_t* info, void* found) {
    if (info->type == H5O_TYPE_DATASET) static_cast<decltype(&names)>(found)->emplace_back(name);
    return herr_t{0};
  };
  H5Ovisit3(file, H5_INDEX_NAME, H5_ITER_INC, note, static_cast<void*>(&names), H5O_INFO_BASIC);
  return names;
}

class Dataset {
 public:
  Dataset(hid_t file, const std::string& path, const std::string& name)
      : where_(fmt::format("{}, column {}", path, quote(name))),
        dataset_(H5Dopen2(file, name.c_str(), H5P_DEFAULT)),
        type_(H5Dget_type(dataset_)),
        space_(H5Dget_space(dataset_)),
        shape_(std::max(0, H5Sget_simple_extent_ndims(space_))) {
    if (shape_.empty()) reject("{}: it is not an array with a row for each item", where_);
    H5Sget_simple_extent_dims(space_, shape_.data(), nullptr);
    double row_bytes = double(std::max<size_t>(8, H5Tget_size(type_)));
    for (const hsize_t size : std::span(shape_).subspan(1)) {
      row_bytes *= double(size);
      width_ *= size;
    }
    if (row_bytes == 0 || row_bytes > kLongestRowBytes) {
      reject("{}: its rows are empty, or longer than {}", where_, format_bytes(kLongestRowBytes));
    }
    row_bytes_ = static_cast<int64_t>(row_bytes) + (H5Tis_variable_str(type_) > 0 ? 256 : 0);
  }

  int64_t rows() const { return static_cast<int64_t>(shape_[0]); }
  int64_t row_bytes() const { return row_bytes_; }

  std::shared_ptr<arrow::Array> read(int64_t first, int64_t count) {
    std::vector<hsize_t> start(shape_.size()), size = shape_;
    start[0] = first;
    size[0] = count;
    H5Sselect_hyperslab(space_, H5S_SELECT_SET, start.data(), nullptr, size.data(), nullptr);
    // The memory is given the same shape as the selection, which lets the library copy whole runs
    // of values at once.
    const Handle memory(H5Screate_simple(static_cast<int>(size.size()), size.data(), nullptr));
    auto values = read_values(memory, count * static_cast<int64_t>(width_));
    if (shape_.size() == 1 || width_ == 1) return values;
    return check_read(arrow::FixedSizeListArray::FromArrays(values, static_cast<int32_t>(width_)),
                      where_);
  }

 private:
  template <typename T>
  std::vector<T> read_as(hid_t type, hid_t memory, int64_t count) const {
    std::vector<T> values(count);
    if (H5Dread(dataset_, type, memory, space_, H5P_DEFAULT, static_cast<void*>(values.data())) <
        0) {
      reject("{}: it is damaged, or packed by a filter that is not installed", where_);
    }
    return values;
  }

  template <typename Type>
  std::shared_ptr<arrow::Array> numbers(hid_t type, hid_t memory, int64_t count) const {
    return std::make_shared<arrow::NumericArray<Type>>(
        count, arrow::Buffer::FromVector(read_as<typename Type::c_type>(type, memory, count)));
  }

  std::shared_ptr<arrow::Array> texts(hid_t memory, int64_t count) const {
    arrow::BinaryBuilder builder;
    if (H5Tis_variable_str(type_) > 0) {
      std::vector<char*> values = read_as<char*>(type_, memory, count);
      for (const char* text : values) check_read(builder.Append(text ? text : ""), where_);
      H5Treclaim(type_, memory, H5P_DEFAULT, static_cast<void*>(values.data()));
    } else {
      const size_t size = H5Tget_size(type_);
      const auto values = read_as<char>(type_, memory, count * static_cast<int64_t>(size));
      for (size_t at = 0; at < values.size(); at += size) {
        check_read(builder.Append(std::string_view(&values[at], strnlen(&values[at], size))),
                   where_);
      }
    }
    return check_read(builder.Finish(), where_);
  }

  std::shared_ptr<arrow::Array> read_values(hid_t memory, int64_t count) const {
    const H5T_class_t kind = H5Tget_class(type_);
    if (kind == H5T_STRING) return texts(memory, count);
    if (kind == H5T_FLOAT) {
      return H5Tget_size(type_) <= 4 ? numbers<arrow::FloatType>(H5T_NATIVE_FLOAT, memory, count)
                                     : numbers<arrow::DoubleType>(H5T_NATIVE_DOUBLE, memory, count);
    }
    // h5py stores booleans as an enumeration.
    if (kind != H5T_INTEGER && kind != H5T_ENUM)
      reject("{}: it holds neither numbers nor text", where_);
    return H5Tget_sign(type_) == H5T_SGN_NONE
               ? numbers<arrow::UInt64Type>(H5T_NATIVE_UINT64, memory, count)
               : numbers<arrow::Int64Type>(H5T_NATIVE_INT64, memory, count);
  }

  std::string where_;
  Handle dataset_, type_, space_;
  std::vector<hsize_t> shape_;
  hsize_t width_ = 1;
  int64_t row_bytes_ = 0;
};

void read_datasets(const std::string& path, const std::vector<std::string>& names,
                   const EmitBatch& emit) {
  const auto lock = enter_library();
  const Handle file(open_file(path));
  std::deque<Dataset> datasets;
  int64_t row_bytes = 0;
  for (const std::string& name : names) {
    row_bytes += datasets.emplace_back(file, path, name).row_bytes();
    if (datasets.back().rows() == datasets.front().rows()) continue;
    reject("{}: column {} has {} rows, and {} has {}", path, quote(name), datasets.back().rows(),
           quote(names.front()), datasets.front().rows());
  }
  const int64_t rows = datasets.front().rows();
  const int64_t batch_rows = std::max<int64_t>(1, 8 * kBatchValues / row_bytes);
  for (int64_t first = 0; first < rows; first += batch_rows) {
    const int64_t count = std::min(batch_rows, rows - first);
    arrow::ArrayVector arrays;
    for (Dataset& dataset : datasets) arrays.push_back(dataset.read(first, count));
    emit(arrays, double(first + count) / double(rows));
  }
}

}  // namespace

TableSource open_hdf5(const TableFile& file, std::span<const std::string> columns) {
  const auto lock = enter_library();
  const std::vector<std::string> header = dataset_names(Handle(open_file(file.path)));
  std::vector<std::string> names;
  for (const int place : require_columns(file, header, columns)) names.push_back(header[place]);
  return {[file, names](const EmitBatch& emit) { read_datasets(file.path, names, emit); }};
}

}  // namespace squall
