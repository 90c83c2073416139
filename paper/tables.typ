// The look of the tables. The chart is docs/syntix.svg, which `make figures` draws.

#let ruled(columns, head, rows, align: none) = {
  set text(size: 8.5pt)
  set par(justify: false)
  table(
    columns: columns,
    align: if align == none { (x, y) => if x == 0 { left } else { right } } else { align },
    column-gutter: if type(columns) == int { 1fr } else { 0pt },
    stroke: none,
    inset: (x: 2.5pt, y: 2.5pt),
    table.hline(stroke: 0.7pt),
    table.header(repeat: false, ..head),
    table.hline(stroke: 0.4pt),
    ..rows.flatten(),
    table.hline(stroke: 0.7pt),
  )
}

// A heading over several columns.
#let across(columns, body) = table.cell(colspan: columns, align: center, body)

// A table across both columns of the page.
#let wide(body, caption: none) = figure(body, caption: caption, kind: table, scope: "parent")
