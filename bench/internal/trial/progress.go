package trial

import (
	"fmt"
	"io"
	"os"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// progress counts rounds. Failing to show it is no reason to stop them.
type progress struct {
	out io.Writer
	// bar is nil unless out is a terminal.
	bar         *progressbar.ProgressBar
	done, total int
}

func newProgress(out io.Writer, total int) *progress {
	p := &progress{out: out, total: total}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		p.bar = progressbar.NewOptions(total, progressbar.OptionSetWriter(out), progressbar.OptionSetWidth(16),
			progressbar.OptionShowDescriptionAtLineEnd(), progressbar.OptionClearOnFinish(),
			progressbar.OptionUseANSICodes(true))
	}
	return p
}

func (p *progress) say(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if p.bar == nil {
		fmt.Fprintf(p.out, "[%3d%%] %s\n", 100*p.done/p.total, text)
		return
	}
	p.bar.Describe(text)
}

func (p *progress) reach(done int) {
	if p.done = done; p.bar != nil {
		_ = p.bar.Set(done)
	}
}

// clear makes room for other output.
func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
