#import "../results.typ": *

= Definitions

A _tenant_ is a workload that shares the card. A kernel's _footprint_ is its grid, block, registers and
shared memory. An _elastic_ kernel is correct at any grid and block size. Its textbook launch _asks_ for a
thread for each item, of which the card keeps some _resident_ at once. It _needs_ the smallest size that
stays within #percent(tolerance) of that launch's time, and the scheduler _grants_ it a size. Any other
kernel needs the fewest SMs on which it stays that close.

*Threads saved* is the literal reading of Syntix's figure. Counted in threads, it is

$ min(1, ("resident" - "granted") / ("resident" - "needed")), $

averaged over kernels. A kernel that its grant slows by over #percent(too-slow) counts as zero, and one
that wastes nothing is left out.

*The reclaimed share* is the strict reading, since it counts only what others really used. Let $A$ be the
time that the completed requests would take in turn, each alone on the whole card, and $T$ the time during
which any was under way. The _saved share_, $1 - T \/ A$, comes from clocks alone. For each of threads, block
slots, registers and shared memory, add up every launch's needed part of the card times its time. The
largest sum, $N$, is the time that the work would take if its needs packed perfectly. The reclaimed share is

$ (A - T) / (A - N). $

It is not clamped, and is undefined where little is wasted.

*The mean share* compares policies. A tenant's _share_ is its part of $A$ over the elapsed time, which for
a tenant that always has work is its speed over its speed alone. The sum of the shares is the _work rate_.
Favouring one tenant can raise that sum, so we use the geometric mean of the shares. A policy's _gain_ over
another is the ratio of their mean shares.

Intervals are #percent(confidence) confidence intervals, over kernels, mixes or seeds. They cover that
sampling, and not the model's own error.
