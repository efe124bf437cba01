package certs

// Rewrite is a pattern and its replacement, for the rules of other mechanisms.
type Rewrite struct{ r *rewrite }

// NewRewrite gives a pattern and its replacement the meaning that Java does.
func NewRewrite(pattern, replacement string) (*Rewrite, error) {
	r, err := newRewrite(pattern, replacement)
	return &Rewrite{r}, err
}

// Matches reports whether the pattern matches the whole text.
func (r *Rewrite) Matches(text string) bool { return r.r.whole.MatchString(text) }

// All replaces every match.
func (r *Rewrite) All(text string) string { return r.r.anywhere.ReplaceAllString(text, r.r.template) }

// First replaces the first match.
func (r *Rewrite) First(text string) string {
	match := r.r.anywhere.FindStringSubmatchIndex(text)
	if match == nil {
		return text
	}
	return text[:match[0]] + string(r.r.anywhere.ExpandString(nil, r.r.template, text, match)) + text[match[1]:]
}
