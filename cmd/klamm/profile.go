//go:build profile

package main

import (
	"log"
	"net"
	"net/http"
	_ "net/http/pprof" // serves /debug/pprof/
	"net/netip"
	"os"
	"runtime"
)

// A build with the tag "profile" serves Go's profiles, for "compare profile". They need no login, hence loopback.
func init() {
	const variable = "KLAMM_PROFILE_ADDRESS"
	text := os.Getenv(variable)
	if text == "" {
		return
	}
	if address, err := netip.ParseAddrPort(text); err != nil || !address.Addr().IsLoopback() {
		log.Fatalf("%s is %q; want a loopback address, such as 127.0.0.1:6060", variable, text)
	}
	listener, err := net.Listen("tcp", text)
	if err != nil {
		log.Fatalf("%s: %v", variable, err)
	}
	runtime.SetMutexProfileFraction(1)
	go func() { log.Fatal(http.Serve(listener, nil)) }()
}
