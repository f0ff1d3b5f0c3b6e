// Reads an HDF5 file as a table in which each dataset, or each field of a dataset of records, is a
// column. A dataset's first dimension counts the rows, and any other dimensions are flattened into
// one vector for each row.
#include <arrow/array.h>
#include <arrow/array/builder_binary.h>
#include <arrow/buffer.h>

#include <cstring>
#include <deque>
#include <set>

#include "base/text.h"
#include "formats/tables/arrow_status.h"
#include "formats/tables/hdf5_library.h"
#include "formats/tables/source.h"

namespace squall {
namespace {

hid_t open_file(const std::string& path) {
  const hid_t file = open_hdf5_file(path);
  if (file < 0) reject("{} is not a whole HDF5 file, or another program is writing it", path);
  return file;
}

/// The names of the datasets, and of the links that may lead to one. The library does not list what
/// lies in a linked group, so the `wanted` names are tried too.
std::vector<std::string> dataset_names(hid_t file, std::span<const std::string> wanted) {
  std::set<std::string> names;
  const auto note = [](hid_t root, const char* name, const H5L_info2_t* /*link*/, void* found) {
    H5O_info2_t info{};
    if (H5Oget_info_by_name3(root, name, &info, H5O_INFO_BASIC, H5P_DEFAULT) < 0 ||
        info.type == H5O_TYPE_DATASET) {
      static_cast<decltype(&names)>(found)->emplace(name);
    }
    return herr_t{0};
  };
  H5Lvisit2(file, H5_INDEX_NAME, H5_ITER_INC, note, static_cast<void*>(&names));
  for (const std::string& name : wanted) {
    if (!names.contains(name) && Handle(H5Dopen2(file, name.c_str(), H5P_DEFAULT)) >= 0) {
      names.insert(name);
    }
  }
  return {names.begin(), names.end()};
}

struct Hdf5Column {
  std::string name, dataset;
  /// It is empty unless the dataset holds records.
  std::string field;
};

/// A field goes by DATASET/FIELD, and also by its own name unless a dataset has that.
std::vector<Hdf5Column> list_columns(hid_t file, std::span<const std::string> wanted) {
  const std::vector<std::string> datasets = dataset_names(file, wanted);
  const ColumnIndex index(datasets);
  const bool needs_fields =
      std::ranges::any_of(wanted, [&](const auto& name) { return index.find(name).empty(); });
  std::vector<Hdf5Column> columns;
  for (const std::string& name : datasets) {
    columns.push_back({name, name});
    if (!needs_fields) continue;
    const Handle type(H5Dget_type(Handle(H5Dopen2(file, name.c_str(), H5P_DEFAULT))));
    for (int i = 0; H5Tget_class(type) == H5T_COMPOUND && i < H5Tget_nmembers(type); ++i) {
      const std::unique_ptr<char, decltype(&H5free_memory)> field(H5Tget_member_name(type, i),
                                                                  H5free_memory);
      columns.push_back({name + "/" + field.get(), name, field.get()});
      if (index.find(field.get()).empty()) columns.push_back({field.get(), name, field.get()});
    }
  }
  return columns;
}

hid_t stored_type(hid_t dataset, const std::string& field) {
  const Handle whole(H5Dget_type(dataset));
  return field.empty() ? H5Tcopy(whole)
                       : H5Tget_member_type(whole, H5Tget_member_index(whole, field.c_str()));
}

/// The type of the items of an array or a list, or else the type itself.
hid_t item_type(hid_t type) {
  const H5T_class_t kind = H5Tget_class(type);
  return kind == H5T_ARRAY || kind == H5T_VLEN ? H5Tget_super(type) : H5Tcopy(type);
}

class Dataset {
 public:
  Dataset(hid_t file, const std::string& path, const Hdf5Column& column)
      : where_(fmt::format("{}, column {}", path, quote(column.name))),
        field_(column.field),
        dataset_(H5Dopen2(file, column.dataset.c_str(), H5P_DEFAULT)),
        stored_type_(stored_type(dataset_, field_)),
        type_(item_type(stored_type_)),
        space_(H5Dget_space(dataset_)),
        shape_(std::max(0, H5Sget_simple_extent_ndims(space_))),
        array_shape_(std::max(0, H5Tget_array_ndims(stored_type_))) {
    if (dataset_ < 0) reject("{}: it is a link to a dataset or a file that is missing", where_);
    if (shape_.empty()) reject("{}: it is not an array with a row for each item", where_);
    require_sources(dataset_, where_);
    H5Sget_simple_extent_dims(space_, shape_.data(), nullptr);
    if (!array_shape_.empty()) H5Tget_array_dims2(stored_type_, array_shape_.data());
    double row_bytes = double(std::max<size_t>(8, H5Tget_size(type_)));
    for (const auto sizes : {std::span(shape_).subspan(1), std::span(array_shape_)}) {
      for (const hsize_t size : sizes) {
        row_bytes *= double(size);
        width_ *= size;
      }
    }
    if (row_bytes == 0 || row_bytes > kLongestRowBytes) {
      reject("{}: its rows are empty, or longer than {}", where_, format_bytes(kLongestRowBytes));
    }
    const int64_t unseen_bytes = holds_lists() ? 4096 : H5Tis_variable_str(type_) > 0 ? 256 : 0;
    row_bytes_ = static_cast<int64_t>(row_bytes) + unseen_bytes;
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
    if (width_ == 1) return values;
    return check_read(arrow::FixedSizeListArray::FromArrays(values, static_cast<int32_t>(width_)),
                      where_);
  }

 private:
  bool holds_lists() const { return H5Tget_class(stored_type_) == H5T_VLEN; }

  /// The type in memory of one stored element whose items have the given type. The library matches
  /// fields by name, so a record of one field picks that out.
  hid_t element_type(hid_t item) const {
    if (field_.empty()) return value_type(item);
    const Handle value(value_type(item));
    const hid_t record = H5Tcreate(H5T_COMPOUND, H5Tget_size(value));
    H5Tinsert(record, field_.c_str(), 0, value);
    return record;
  }

  hid_t value_type(hid_t item) const {
    if (holds_lists()) return H5Tvlen_create(item);
    return array_shape_.empty() ? H5Tcopy(item)
                                : H5Tarray_create2(item, static_cast<unsigned>(array_shape_.size()),
                                                   array_shape_.data());
  }

  template <typename T>
  std::vector<T> read_as(hid_t item, hid_t memory, int64_t count) const {
    std::vector<T> values(count);
    if (H5Dread(dataset_, Handle(element_type(item)), memory, space_, H5P_DEFAULT,
                static_cast<void*>(values.data())) < 0) {
      reject("{}: it is damaged, or compressed with something other than gzip, szip or lzf",
             where_);
    }
    return values;
  }

  template <typename Type>
  std::shared_ptr<arrow::Array> numbers(hid_t type, hid_t memory, int64_t count) const {
    using Number = typename Type::c_type;
    const auto wrap = [](std::vector<Number> values) {
      const int64_t size = std::ssize(values);
      return std::make_shared<arrow::NumericArray<Type>>(
          size, arrow::Buffer::FromVector(std::move(values)));
    };
    if (!holds_lists()) return wrap(read_as<Number>(type, memory, count));
    std::vector<hvl_t> lists = read_as<hvl_t>(type, memory, count);
    std::vector<Number> items;
    std::vector<int64_t> offsets = {0};
    for (const hvl_t& list : lists) {
      const auto* first = static_cast<const Number*>(list.p);
      items.insert(items.end(), first, first + list.len);
      offsets.push_back(std::ssize(items));
    }
    H5Treclaim(Handle(element_type(type)), memory, H5P_DEFAULT, lists.data());
    const auto values = wrap(std::move(items));
    return std::make_shared<arrow::LargeListArray>(arrow::large_list(values->type()), count,
                                                   arrow::Buffer::FromVector(std::move(offsets)),
                                                   values);
  }

  std::shared_ptr<arrow::Array> texts(hid_t memory, int64_t count) const {
    arrow::BinaryBuilder builder;
    if (H5Tis_variable_str(type_) > 0) {
      std::vector<char*> values = read_as<char*>(type_, memory, count);
      for (const char* text : values) check_read(builder.Append(text ? text : ""), where_);
      H5Treclaim(Handle(element_type(type_)), memory, H5P_DEFAULT,
                 static_cast<void*>(values.data()));
    } else {
      const size_t size = H5Tget_size(type_);
      const auto values = read_as<char>(type_, memory, count * static_cast<int64_t>(size));
      for (size_t at = 0; at < values.size(); at += size) {
        std::string_view text(&values[at], strnlen(&values[at], size));
        if (H5Tget_strpad(type_) == H5T_STR_SPACEPAD) {
          text = text.substr(0, text.find_last_not_of(' ') + 1);
        }
        check_read(builder.Append(text), where_);
      }
    }
    return check_read(builder.Finish(), where_);
  }

  std::shared_ptr<arrow::Array> read_values(hid_t memory, int64_t count) const {
    const H5T_class_t kind = H5Tget_class(type_);
    if (kind == H5T_STRING && !holds_lists()) return texts(memory, count);
    if (kind == H5T_FLOAT) {
      return H5Tget_size(type_) <= 4 ? numbers<arrow::FloatType>(H5T_NATIVE_FLOAT, memory, count)
                                     : numbers<arrow::DoubleType>(H5T_NATIVE_DOUBLE, memory, count);
    }
    // h5py stores booleans as an enumeration.
    if (kind != H5T_INTEGER && kind != H5T_ENUM)
      reject(
          "{}: it holds neither numbers nor text. If it holds records, name one of their fields.",
          where_);
    return H5Tget_sign(type_) == H5T_SGN_NONE
               ? numbers<arrow::UInt64Type>(H5T_NATIVE_UINT64, memory, count)
               : numbers<arrow::Int64Type>(H5T_NATIVE_INT64, memory, count);
  }

  std::string where_, field_;
  /// `type_` is that of a single number or text, and `stored_type_` may be an array or list of
  /// them.
  Handle dataset_, stored_type_, type_, space_;
  std::vector<hsize_t> shape_, array_shape_;
  hsize_t width_ = 1;
  int64_t row_bytes_ = 0;
};

void read_datasets(const std::string& path, const std::vector<Hdf5Column>& columns,
                   const EmitBatch& emit) {
  const auto lock = enter_hdf5();
  const Handle file(open_file(path));
  std::deque<Dataset> datasets;
  int64_t row_bytes = 0;
  for (const Hdf5Column& column : columns) {
    row_bytes += datasets.emplace_back(file, path, column).row_bytes();
    if (datasets.back().rows() == datasets.front().rows()) continue;
    reject("{}: column {} has {} rows, and {} has {}", path, quote(column.name),
           datasets.back().rows(), quote(columns.front().name), datasets.front().rows());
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

TableSource open_hdf5(const TableFile& file, std::span<const std::string> wanted) {
  const auto lock = enter_hdf5();
  const std::vector<Hdf5Column> columns = list_columns(Handle(open_file(file.path)), wanted);
  return {names_of(columns), [file, columns](std::span<const int> places, const EmitBatch& emit) {
            std::vector<Hdf5Column> chosen;
            for (const int place : places) chosen.push_back(columns[place]);
            read_datasets(file.path, chosen, emit);
          }};
}

}  // namespace squall
