#import "../syntix.typ": *

= The question

Few kernels can fill a modern GPU. A small batch launches fewer blocks than the card has streaming
multiprocessors (SMs). A streaming kernel saturates DRAM long before it has used all its threads. Yet a
textbook launch, with a thread for each item, takes every thread that the card has, and the hardware
shares by simple rules. Kernels wait in line, only the first places blocks, and a running block is never
evicted. So a large grid holds up everything behind it, whether or not it needs the room.

Syntix @syntix profiles how many threads and blocks a kernel needs, gives it only those, and co-locates
kernels on streams. It reports saving #percent(claim) of the wasted threads and blocks on average.
*We have read only its abstract,* which gives no formula. What follows reproduces its idea and its claim
with our own code, kernels and definitions, and not its experiments. We ask three things.

+ *Does the #percent(claim) hold, and under which reading?* Threads can be taken from a kernel without
  anyone being able to use them. We report a literal reading and a strict one (@readings).
+ *Do profiles add anything over an equal split that reads none?* Any shrinking stops a large grid from
  blocking the line. A profile earns its cost only by what it gains beyond that (@profiles).
+ *Does the idea carry over to serving?* There, most kernels come from libraries and cannot be
  reshaped, and some workloads have a target for their tail latency (@serving).

The answers come from a model, so we also give its errors against other people's measurements (@model),
and say what has and has not been measured on a card (@card).
