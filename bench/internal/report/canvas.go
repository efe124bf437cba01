package report

import (
	"fmt"
	"html"
	"strings"
)

const (
	canvasWidth = 920
	margin      = 24
	// plotTop is below the title and its note.
	plotTop = 84
)

// A paint is a colour on a light background and on a dark one.
type paint struct{ class, light, dark string }

var (
	paper    = paint{"paper", "#ffffff", "#0d1117"}
	stripe   = paint{"stripe", "#f6f8fa", "#151b23"}
	ink      = paint{"ink", "#1f2328", "#f0f6fc"}
	faint    = paint{"faint", "#59636e", "#9198a1"}
	grid     = paint{"grid", "#d1d9e0", "#3d444d"}
	ours     = paint{"ours", "#0b8a8f", "#3cc4c9"}
	theirs   = paint{"theirs", "#e08a1e", "#f0a94b"}
	outsider = paint{"outsider", "#9aa4af", "#6e7781"}
)

// A canvas is an SVG with a background of its own, so that it is readable on any page.
type canvas struct{ strings.Builder }

func newCanvas(title, note string, height float64) *canvas {
	c := &canvas{}
	fmt.Fprintf(c, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]g" viewBox="0 0 %[1]d %[2]g" `+
		`role="img" font-family="system-ui, Helvetica, Arial, sans-serif">`+"\n<title>%[3]s</title>\n",
		canvasWidth, height, html.EscapeString(title))
	c.WriteString("<style>@media (prefers-color-scheme: dark) {")
	for _, p := range []paint{paper, stripe, ink, faint, grid, ours, theirs, outsider} {
		fmt.Fprintf(c, " .%s { fill: %s }", p.class, p.dark)
	}
	c.WriteString(" }</style>\n")
	c.box(paper, 0, 0, canvasWidth, height)
	c.text(ink, "start", 18, margin, 30, title)
	c.text(faint, "start", 12, margin, 54, note)
	return c
}

// box fills the rectangle between two corners.
func (c *canvas) box(p paint, x1, y1, x2, y2 float64) {
	fmt.Fprintf(c, `<rect class="%s" fill="%s" x="%.1f" y="%.1f" width="%.1f" height="%.1f"/>`+"\n",
		p.class, p.light, min(x1, x2), min(y1, y2), max(x1-x2, x2-x1), max(y1-y2, y2-y1))
}

// text centres a line on y.
func (c *canvas) text(p paint, anchor string, size, x, y float64, text string) {
	fmt.Fprintf(c, `<text class="%s" fill="%s" text-anchor="%s" font-size="%g" x="%.1f" y="%.1f">%s</text>`+"\n",
		p.class, p.light, anchor, size, x, y+size*0.35, html.EscapeString(Printable(text)))
}

// whisker marks the spread of a bar.
func (c *canvas) whisker(x1, x2, y float64) {
	c.box(ink, x1, y-0.5, x2, y+0.5)
	c.box(ink, x1-0.5, y-3, x1+0.5, y+3)
	c.box(ink, x2-0.5, y-3, x2+0.5, y+3)
}

func (c *canvas) finish() string { return c.String() + "</svg>\n" }

// clip shortens a label to the letters that its column holds.
func clip(label string, letters int) string {
	if runes := []rune(label); len(runes) > letters {
		return string(runes[:letters-1]) + "…"
	}
	return label
}
