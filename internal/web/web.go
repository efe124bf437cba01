// Package web is a node's HTTP listener: metrics, health and readiness.
package web

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	maxHeaderBytes = 16 << 10
	readTimeout    = 10 * time.Second
	writeTimeout   = time.Minute
)

// Options is what the routes show.
type Options struct {
	WriteMetrics func(io.Writer, Visible)
	// Ready says why the node cannot serve clients, if it cannot.
	Ready    func() error
	Access   Access
	Console  http.Handler     // nil for none
	Profiles http.HandlerFunc // nil for none
	TLS      *tls.Config      // nil for none
	Logger   *slog.Logger
}

// Serve answers on a listener until stop is called. Its address is free again once that has returned.
func Serve(listener net.Listener, options Options) (stop func() error) {
	connections := occupancy{places: map[net.Conn]place{}}
	handler, door := routes(options), doorman{options.Access, options.Logger}
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if connections.crowded() {
				w.Header().Set("Connection", "close")
			}
			handler.ServeHTTP(w, r)
		}),
		ConnState: func(socket net.Conn, state http.ConnState) {
			connections.note(socket, state)
			door.watchHandshake(socket, state)
		},
		MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout:    readTimeout,
		WriteTimeout:   writeTimeout,
		ErrorLog:       slog.NewLogLogger(options.Logger.Handler(), slog.LevelDebug),
	}
	if options.TLS != nil {
		listener = tls.NewListener(listener, options.TLS)
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			options.Logger.Error("The HTTP listener has stopped", "error", err)
		}
	})
	return func() error {
		defer serving.Wait() // Close misses a listener that Serve has yet to see
		return server.Close()
	}
}

func routes(options Options) http.Handler {
	door, mux := doorman{options.Access, options.Logger}, http.NewServeMux()
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		visible, err := door.admit(r)
		if err != nil {
			refuse(w, err)
			return
		}
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		options.WriteMetrics(w, visible)
	})
	if options.Profiles != nil {
		mux.HandleFunc("GET /debug/pprof/", door.guardProfiles(options.Profiles))
	}
	addConsole(mux, options.Console)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		switch err := options.Ready(); {
		case err == nil:
			fmt.Fprintln(w, "ok")
		case door.seesAll(r): // the reason may name a topic
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		default:
			http.Error(w, "not ready", http.StatusServiceUnavailable)
		}
	})
	return mux
}
