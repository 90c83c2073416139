// The paper's layout, and the order of its sections. `make paper` builds it.

#let title = [infill: Reproducing Syntix, and Extending It to \ Serving with Latency Targets]
#set document(title: title, date: none)
#set page(paper: "us-letter", margin: (x: 2cm, y: 2.3cm), columns: 2, numbering: "1")
#set text(size: 10.5pt)
#set par(justify: true)
#set heading(numbering: "1.1")
#show heading.where(level: 1): set text(size: 12pt)
#show heading.where(level: 2): set text(size: 10.5pt)
#set figure(placement: top)
#show figure.caption: it => text(size: 9pt, block(width: 100%, align(left, it)))
#show bibliography: set text(size: 8.5pt)
#show bibliography: set par(justify: false, spacing: 0.7em)

#place(top + center, float: true, scope: "parent", pad(bottom: 1em, {
  text(size: 17pt, weight: "bold", title)
  parbreak()
  [The infill project]
}))

#include "sections/abstract.typ"
#include "sections/question.typ"
#include "sections/definitions.typ"
#include "sections/method.typ"
#include "sections/reproduction.typ"
#include "sections/serving_design.typ"
#include "sections/serving_results.typ"
#include "sections/model.typ"
#include "sections/card.typ"
#include "sections/limits.typ"
#include "sections/related.typ"
#include "sections/conclusion.typ"

#bibliography("sources.yml", title: "References", style: "ieee")
