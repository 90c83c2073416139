= Related work

We know these systems from their repositories' documentation. Orion @orion intercepts CUDA and library calls, and
schedules the operations of one urgent client and several best-effort ones by their profiled needs. REEF @reef, for
an AMD GPU, kills best-effort kernels when a real-time task arrives, and pads the real-time kernels with
others. XSched @xsched gives many kinds of accelerator a preemptible command queue, and separates policy
from mechanism as we do. infill intercepts nothing and kills nothing. It asks tenants for graphs or
launches, and takes a target for each in place of a priority. NVIDIA's time-slicing interleaves processes with no
isolation of memory or faults, which MIG provides by dividing the card @operator.
