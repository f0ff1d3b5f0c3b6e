#include "engine/program/peers.h"

#include <ATen/ops/from_blob.h>

#include "engine/device/transfer.h"
#include "engine/program/operations.h"

namespace squall {
namespace {

std::vector<backend::Parcel> cut(simt::DeviceArray<std::byte> all, std::span<const int64_t> rows,
                                 int64_t row_bytes) {
  std::vector<backend::Parcel> parcels;
  int64_t used = 0;
  for (int rank = 0; rank < std::ssize(rows); ++rank) {
    if (rows[rank] > 0) parcels.push_back({rank, all.data + used, rows[rank] * row_bytes});
    used += rows[rank] * row_bytes;
  }
  ensure(used <= all.size, "the rows of an exchange are within their bound");
  return parcels;
}

at::Tensor host_bytes(std::span<std::byte> bytes) {
  return at::from_blob(bytes.data(), {std::ssize(bytes)}, at::kByte);
}

/// An exchange needs rows that follow one another.
Value packed(Tape& tape, const Value& rows) {
  if (rows.is_plain() && rows.row_stride == rows.width) return rows;
  return taped::sum(tape, rows.rows, rows.width, {{rows}});
}

}  // namespace

Peers::Peers(const Device& device, Group& group) : device_(device), group_(group) {}

void Peers::wait(const backend::Mark& mark) const {
  device_.ring ? device_.ring->wait(mark) : mark.wait();
}

void Peers::transfer(const Parcels& outgoing, const Parcels& incoming) {
  if (device_.ring) {
    for (const backend::Parcel& parcel : outgoing)
      ring_bytes_ += parcel.rank == rank() ? 0 : parcel.bytes;
    return device_.ring->exchange(outgoing, incoming);
  }
  std::vector<Message> messages(size());
  for (const auto& [to, data, bytes] : outgoing)
    host_bytes(messages[to].add<std::byte>(bytes)).copy_(device_bytes(device_, data, bytes));
  messages = group_.exchange("device rows", std::move(messages));
  for (const auto& [from, data, bytes] : incoming)
    device_bytes(device_, data, bytes).copy_(host_bytes(messages[from].take<std::byte>()));
}

void Peers::add_exchange(Program& program, Region from, Region to, int64_t row_bytes,
                         SharesOf shares) {
  program.add_action([=, this, shares = std::move(shares)](Access& access) {
    return [=, this, outgoing = access.array<std::byte>(from, Touch::kRead),
            incoming = access.write<std::byte>(to)] {
      const Shares now = shares();
      transfer(cut(outgoing, now.sent, row_bytes), cut(incoming, now.received, row_bytes));
    };
  });
}

Value Peers::exchange(Tape& tape, const Value& rows, const Extent& received,
                      const SharesOf& shares) {
  const Value sent = packed(tape, rows), out = tape.matrix(received, rows.width);
  add_exchange(tape.program, sent.data, out.data, rows.width * int64_t{sizeof(float)}, shares);
  const auto backward = [=, this, &tape](const Value& gradient) {
    const Value back = exchange(tape, gradient, sent.rows, [=] { return shares().reversed(); });
    tape.add_gradient(sent, SumTerms::of(back));
  };
  return tape.follow(out, {sent}, backward);
}

void Peers::add_gathering(Program& program, Region from, Region to, int first_rank, int ranks) {
  program.add_action([=, this](Access& access) {
    return [=, this, own = access.array<std::byte>(from, Touch::kRead),
            all = access.write<std::byte>(to)] {
      Parcels outgoing, incoming;
      for (int i = 0; i < ranks; ++i) {
        outgoing.push_back({first_rank + i, own.data, own.size});
        incoming.push_back({first_rank + i, all.data + i * own.size, own.size});
      }
      transfer(outgoing, incoming);
    };
  });
}

void Peers::add_summing(Program& program, Region values) {
  if (!values || (size() == 1 && !device_.ring)) return;
  program.add_action([=, this](Access& access) {
    return [=, this, floats = access.write<float>(values)] {
      if (device_.ring) {
        // A ring passes each share on twice: once to be summed, once to be spread.
        ring_bytes_ += values.bytes * 2 * (size() - 1) / size();
        return device_.ring->sum(floats.data, floats.size);
      }
      const at::Tensor there = device_bytes(device_, floats.data, values.bytes).view(at::kFloat);
      Buffer<float> sums(floats.size);
      download(there, sums);
      group_.sum_in_place("gradients", sums);
      upload(sums, there);
    };
  });
}

}  // namespace squall
