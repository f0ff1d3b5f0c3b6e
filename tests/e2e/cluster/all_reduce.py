"""A plain torch.distributed program, for `squall launch` to start."""

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
total = torch.tensor(dist.get_rank() + 1)
dist.all_reduce(total)
print("total", total.item())
dist.destroy_process_group()
