package config

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// No error here repeats the text, which holds passwords.

var (
	jaasGap  = regexp.MustCompile(`^(?:[\s\x{A0}]+|//[^\r\n]*|(?s:/\*.*?\*/))*`)
	jaasWord = regexp.MustCompile(`^(?:[\pL\pN_$.*@-]+|"(?:[^"\\\r\n]|\\.)*"|'(?:[^'\\\r\n]|\\.)*')`)
	// jaasBare is a value whose quotes a shell has swallowed.
	jaasBare = regexp.MustCompile(`^[^\s;"']+`)
	// jaasEscape is what Java's StreamTokenizer takes for one character.
	jaasEscape = regexp.MustCompile(`\\(?:[0-3][0-7]{2}|[0-7]{1,2}|.)`)

	jaasFlag = oneOf("required", "requisite", "sufficient", "optional")
)

// jaasScanner stops at its first error.
type jaasScanner struct {
	text, rest string
	bareValues bool
	err        error
}

// parseJAAS reads a value of sasl.jaas.config, which is one login module. With bareValues, which Java lacks, an
// option's value needs no quotes.
func parseJAAS(text string, bareValues bool) (JAAS, error) {
	s := &jaasScanner{text: text, rest: text, bareValues: bareValues}
	module := s.module()
	if s.more() {
		s.fail("nothing after the first login module and its semicolon")
	}
	return module, s.err
}

// parseJAASFile returns the login modules of each section.
func parseJAASFile(text string) (map[string][]JAAS, error) {
	s := &jaasScanner{text: text, rest: text}
	sections := map[string][]JAAS{}
	for s.more() {
		name := s.word("the name of a section, such as KafkaServer")
		if _, repeated := sections[name]; repeated {
			s.fail("each section only once")
		}
		if !s.take("{") {
			s.fail("{ after the name of a section")
		}
		sections[name] = nil
		for s.err == nil && !s.take("}") {
			sections[name] = append(sections[name], s.module())
		}
		s.take(";")
	}
	return sections, s.err
}

func (s *jaasScanner) module() JAAS {
	module := JAAS{Module: s.word("the class of a login module"), Options: map[string]string{}}
	const flags = "required, requisite, sufficient or optional after the class"
	if _, ok := jaasFlag.clean(s.word(flags)); !ok {
		s.fail(flags)
	}
	for s.err == nil && !s.take(";") {
		name := s.word(`name="value", or a semicolon to end the login module`)
		if !s.take("=") {
			s.fail(`name="value", with the value in straight quotes`)
		}
		module.Options[name] = s.value()
	}
	return module
}

func (s *jaasScanner) value() string {
	s.more()
	if bare := jaasBare.FindString(s.rest); s.bareValues && bare != "" {
		s.rest = s.rest[len(bare):]
		return bare
	}
	return s.word("a value in straight quotes, on one line")
}

// more skips space and comments, and reports whether anything follows.
func (s *jaasScanner) more() bool {
	s.rest = s.rest[len(jaasGap.FindString(s.rest)):]
	return s.err == nil && s.rest != ""
}

func (s *jaasScanner) take(mark string) (found bool) {
	if s.more() {
		s.rest, found = strings.CutPrefix(s.rest, mark)
	}
	return found
}

func (s *jaasScanner) word(wanted string) string {
	s.more()
	word := jaasWord.FindString(s.rest)
	if word == "" {
		s.fail(wanted)
		return ""
	}
	s.rest = s.rest[len(word):]
	if word[0] != '"' && word[0] != '\'' {
		return word
	}
	return jaasEscape.ReplaceAllStringFunc(word[1:len(word)-1], unescapeJAAS)
}

func unescapeJAAS(escape string) string {
	if code, err := strconv.ParseUint(escape[1:], 8, 8); err == nil {
		return string(rune(code))
	}
	if i := strings.Index("abfnrtv", escape[1:]); i >= 0 {
		return "\a\b\f\n\r\t\v"[i : i+1]
	}
	return escape[1:]
}

func (s *jaasScanner) fail(wanted string) {
	if s.err != nil {
		return
	}
	if s.rest == "" {
		s.err = errors.New("it ends too early: want " + wanted)
		return
	}
	before := s.text[:len(s.text)-len(s.rest)]
	column := len(before) - strings.LastIndexByte(before, '\n')
	s.err = fmt.Errorf("line %d, column %d: want %s", strings.Count(before, "\n")+1, column, wanted)
}
