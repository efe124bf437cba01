package report

import (
	"fmt"
	"math"
	"slices"
)

const publishedNote = "LinkedIn ran Kafka 0.8.1 on three six-core machines, with three more for the load."

type chart struct{ file, title, svg string }

// charts draws those that the cases have figures for.
func charts(cases []Case) []chart {
	return slices.DeleteFunc([]chart{
		publishedChart(cases),
		advantageChart(cases, Records, "throughput.svg", "Throughput"),
		advantageChart(cases, CPUPerRecord, "cpu.svg", "Broker CPU for each record"),
		advantageChart(cases, P99, "p99.svg", "Latency at the 99th percentile"),
		advantageChart(cases, Memory, "memory.svg", "Resident memory"),
	}, func(c chart) bool { return c.svg == "" })
}

// advantage is how many times better Klamm is than its rival: by the medians, at worst and at best.
func (c *Case) advantage(figure Figure) (median, worst, best float64) {
	above, below := c.Measured[Klamm][figure], c.Measured[Rival][figure]
	if !figure.isRate() {
		above, below = below, above
	}
	return above.Median / below.Median, above.Min / below.Max, above.Max / below.Min
}

// advantageChart has a bar for each case on a logarithmic axis. A bar to the left of 1 is a loss.
func advantageChart(cases []Case, figure Figure, file, title string) chart {
	const rowHeight, left, right = 22, 290, 680
	cases = slices.DeleteFunc(slices.Clone(cases), func(c Case) bool {
		return c.ratio(figure, Klamm, Rival) == 0 || figure.isRate() && !c.Saturated
	})
	if len(cases) == 0 {
		return chart{}
	}
	low, high := 0.0, 1.0 // powers of two
	for _, c := range cases {
		_, worst, best := c.advantage(figure)
		low, high = min(low, math.Floor(math.Log2(worst))), max(high, math.Ceil(math.Log2(best)))
	}
	x := func(factor float64) float64 { return left + (math.Log2(factor)-low)/(high-low)*(right-left) }
	rival, top := cases[0].Setup.rivalName(), plotTop+12.0
	bottom := top + float64(len(cases)*rowHeight)
	page := newCanvas(title, fmt.Sprintf("How many times better Klamm is than %s, by the medians of %s. "+
		"Whiskers span the worst and the best pair of rounds.", rival, figure.words()), bottom+margin)
	for y := top; y < bottom; y += 2 * rowHeight {
		page.box(stripe, margin-8, y, canvasWidth-margin+8, y+rowHeight)
	}
	for power := low; power <= high; power++ {
		at, label := x(math.Exp2(power)), fmt.Sprintf("%g×", math.Exp2(power))
		if power < 0 {
			label = fmt.Sprintf("1/%g", math.Exp2(-power))
		}
		page.box(grid, at-0.5, top, at+0.5, bottom)
		page.text(faint, "middle", 11, at, plotTop, label)
	}
	columns := func(p paint, y float64, cells ...string) {
		for i, cell := range cells {
			page.text(p, "end", 12, canvasWidth-margin-float64(len(cells)-1-i)*74, y, cell)
		}
	}
	columns(faint, plotTop, "Klamm", rival)
	for i, c := range cases {
		y, colour := top+(float64(i)+0.5)*rowHeight, ours
		median, worst, best := c.advantage(figure)
		if median < 1 {
			colour = theirs
		}
		page.text(ink, "start", 12, margin, y, clip(c.Name, 40))
		page.box(colour, x(1), y-7, x(median), y+7)
		page.whisker(x(worst), x(best), y)
		page.text(colour, "end", 12, right+60, y, short(median)+"×")
		columns(ink, y, short(c.Measured[Klamm][figure].Median), short(c.Measured[Rival][figure].Median))
	}
	return chart{file, title, page.finish()}
}

// publishedChart has three bars for each of LinkedIn's experiments, all on one scale.
func publishedChart(cases []Case) chart {
	const title = "LinkedIn's benchmark of 2014, in records a second"
	const groupHeight, barHeight, left, right = 88, 18, 110, 830
	cases = slices.DeleteFunc(slices.Clone(cases), func(c Case) bool {
		return c.Published[Records] == 0 || c.Measured[Klamm][Records].Median == 0
	})
	if len(cases) == 0 {
		return chart{}
	}
	var most float64
	for _, c := range cases {
		most = max(most, c.Published[Records], c.Measured[Klamm][Records].Max, c.Measured[Rival][Records].Max)
	}
	x := func(rate float64) float64 { return left + rate/most*(right-left) }
	page := newCanvas(title, publishedNote+" Whiskers span the rounds.", plotTop+float64(len(cases)*groupHeight))
	for i, c := range cases {
		y := plotTop + float64(i*groupHeight)
		page.text(ink, "start", 13, margin, y, clip(c.Title, 125))
		bar := func(p paint, label string, rate Spread) {
			if y += barHeight; rate.Median == 0 {
				return
			}
			page.text(faint, "end", 12, left-8, y+2, label)
			page.box(p, left, y-5, x(rate.Median), y+9)
			if len(rate.Rounds) > 1 {
				page.whisker(x(rate.Min), x(rate.Max), y+2)
			}
			page.text(ink, "start", 12, x(max(rate.Median, rate.Max))+8, y+2, short(rate.Median))
		}
		bar(ours, "Klamm", c.Measured[Klamm][Records])
		bar(theirs, c.Setup.rivalName(), c.Measured[Rival][Records])
		bar(outsider, "LinkedIn", Spread{Median: c.Published[Records]})
	}
	return chart{"linkedin.svg", title, page.finish()}
}
