package kerberos

import (
	"strings"
	"testing"
)

func TestRulesGiveKafkasShortNames(t *testing.T) {
	for _, c := range []struct{ rules, principal, user string }{
		{"", "alice@HOME", "alice"},
		{"DEFAULT", "kafka/host@HOME", "kafka"},
		{"DEFAULT", "alice@AWAY", ""},
		{"DEFAULT", "a/b/c@HOME", ""},
		{"RULE:[1:$1@$0](.*@AWAY)s/@.*// DEFAULT", "alice@AWAY", "alice"},
		{"RULE:[1:$1@$0](.*@AWAY)s/@.*// DEFAULT", "alice@AWAY.TOO", ""},
		{"RULE:[1:$1@$0](.*@AWAY)s/@.*// DEFAULT", "bob@HOME", "bob"},
		{"RULE:[1:$1] RULE:[2:$2-$1]", "app/host@AWAY", "host-app"},
		{"RULE:[1:$1](App\\..*)s/App\\.(.*)/$1/g", "App.billing@HOME", "billing"},
		{"RULE:[1:$1]s/(.)a/$1x/", "banana@HOME", "bxnana"},
		{"RULE:[1:$1]s/a/o/g/U", "banana@HOME", "BONONO"},
		{"RULE:[2:$1]/L", "Admin/host@HOME", "admin"},
		{"RULE:[1:$1]s/x/y/L", "Alice@HOME", "alice"},
		// A rule that applies and gives a bad name does not pass the turn to the next.
		{"RULE:[1:$1@$0] DEFAULT", "alice@HOME", ""},
		{"RULE:[1:$1]s/.*// DEFAULT", "alice@HOME", ""},
	} {
		rules, err := parseRules(strings.Fields(c.rules), "HOME")
		if err != nil {
			t.Fatal(err)
		}
		if user, err := rules.user(parseName(c.principal, "")); user != c.user || (err != nil) != (c.user == "") {
			t.Errorf("%s turns %s into %q, %v; want %q", c.rules, c.principal, user, err, c.user)
		}
	}
}

func TestAPartCannotPassForARealm(t *testing.T) {
	rules, err := parseRules([]string{"RULE:[1:$1@$0](.*@HOME.*)s/@.*//"}, "HOME")
	if err != nil {
		t.Fatal(err)
	}
	if user, err := rules.user(name{[]string{"admin@HOME"}, "AWAY"}); err == nil {
		t.Errorf("got %q", user)
	}
}

func TestABadRuleIsNamed(t *testing.T) {
	for _, text := range []string{
		"default", "RULE:[:$1]", "RULE:[1:$2]", "RULE:[1:$]", "RULE:[1:$1]x", "RULE:[1:$1]([)", "RULE:[1:$1]s/(/x/",
		"RULE:[1:$1]s/a/$/", "RULE:[1:$1]/LU",
	} {
		if _, err := parseRules([]string{"DEFAULT", text}, "HOME"); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func FuzzRulesGiveASimpleNameOrAnError(f *testing.F) {
	f.Add("RULE:[2:$1@$0](.*@HOME)s/(.*)@.*/$1/g/L", "kafka/host@HOME")
	f.Add("DEFAULT", "alice@HOME")
	f.Fuzz(func(t *testing.T, text, principal string) {
		rules, err := parseRules([]string{text}, "HOME")
		if err != nil {
			return
		}
		if user, err := rules.user(parseName(principal, "HOME")); isSimple(user) == (err != nil) {
			t.Fatalf("got %q, %v", user, err)
		}
	})
}
