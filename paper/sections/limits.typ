= Limits

The elastic kernels are ours, and few. Syntix's kernels and card may waste more or less, and its formula may be
neither of our readings. Tenants share a process, and so an address space and its faults; separate containers need MPS or
MIG. A closure cannot be cut, and neither can a library's long kernel, so either bounds what any policy can do for a tail. If such a
step would break a target and cannot use a lane, the target comes first, and that tenant all but starves. The
baselines that are named after systems lack those systems' own mechanisms, such as killing a kernel.
