package main

import (
	"net"
	"testing"
)

func FuzzParseControllers(f *testing.F) {
	f.Add("1@a.invalid:9093, 2@[::1]:9093:LHh58aqKTOSJCxoYBmJ3dA")
	f.Add("1@]:9093")
	f.Add("1@a]b:9093")
	f.Fuzz(func(t *testing.T, list string) {
		controllers, _ := parseControllers(list)
		for _, c := range controllers {
			if host, _, err := net.SplitHostPort(c.Address); err != nil || host == "" || c.NodeID < 0 {
				t.Fatalf("%+v is accepted: %v", c, err)
			}
		}
	})
}
