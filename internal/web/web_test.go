package web

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"testing"
)

func TestBrowsersCannotKeepEveryConnection(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	stop := Serve(listener, Options{Console: http.NotFoundHandler(), Logger: slog.New(slog.DiscardHandler)})
	defer func() { _ = stop() }() // it fails only if the listener is closed already
	for i := range maxConnections + 1 {
		browser := new(http.Transport)
		t.Cleanup(browser.CloseIdleConnections)
		reply, err := (&http.Client{Transport: browser}).Get("http://" + listener.Addr().String() + "/console/")
		if err != nil {
			t.Fatal(err)
		}
		_, err = io.ReadAll(reply.Body)
		if err = errors.Join(err, reply.Body.Close()); err != nil || i < maxKeptConnections && reply.Close {
			t.Fatalf("connection %d is not kept: %v", i, err)
		}
		if reply.Close {
			return
		}
	}
	t.Error("every connection is kept")
}

func TestAListenerIsClosedOnceItHasBeenStopped(t *testing.T) {
	for range 20 {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		if err := Serve(listener, Options{Logger: slog.New(slog.DiscardHandler)})(); err != nil {
			t.Fatal(err)
		}
		if err := listener.Close(); !errors.Is(err, net.ErrClosed) {
			t.Fatalf("it was still open: %v", err)
		}
	}
}
