#import "../serving.typ": *
#import "../syntix.typ": *

#heading(numbering: none)[Abstract]

Syntix profiles a GPU kernel to learn how many threads and blocks it needs, gives it only those, and
runs other kernels in what is left. It reports saving #percent(claim) of the waste. We rebuild that idea
as infill, a co-scheduler, and test it on a model of an H100 that runs the scheduler's own code.
Read as the part of its unneeded threads that is taken from a kernel, our figure is
#share-within(threads-saved(syntix)), which #reaches(threads-saved(syntix)) Syntix's. Read as the part of
the waste that other kernels really use, it is #share-within(reclaimed(syntix, "mixes")) on random
mixes, which #reaches(reclaimed(syntix, "mixes")) it. Most of the gain over plain CUDA streams needs no
profile: with an equal split of the card's threads, kernels run #times(over(syntix, "mixes", "over_streams", name: "equal").mean) as fast
by their geometric mean. Profiles add a factor of #fixed(over(syntix, "mixes", "over_equal").mean), or
#fixed(over(unseen, "mixes", "over_equal").mean) on mixes that the design never saw.
We then extend the idea to serving. Beside a language model that fills the card, a service keeps
#times(tail(ours(protect))) its p99 alone, and the language model #percent(batch(ours(protect))) of its
speed, where the best tuned baseline that meets the same target leaves it #percent(batch(best-protector(protect))).
*These figures are predictions#if has-estimates [, and the kernels' sweeps are estimates from a formula].*
#if has-card [@card has what a card has measured.] else [*No part of infill has run on a GPU.*]
