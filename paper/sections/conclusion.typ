#import "../syntix.typ": *

= Conclusion

On our model, infill #reaches(threads-saved(syntix)) Syntix's #percent(claim) as a count of threads, and
#reaches(reclaimed(syntix, "mixes")) it as GPU time that others use. An equal split gives most of the gain over streams,
and belongs among the baselines of any such study. Profiles add a factor of
#fixed(over(unseen, "mixes", "over_equal").mean) on unseen mixes. In serving, the gain comes less from profiles than
from spending the delay that a target allows.
#if not has-card [Whether a card agrees is still to be measured.]
