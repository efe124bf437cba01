package operator

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"
)

const healthPatience = 10 * time.Second

// serveHealth keeps /healthz up through outages, which a restart would not mend.
func (o *operator) serveHealth() (stop func(), err error) {
	if o.HealthListener == "" {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", o.HealthListener)
	if err != nil {
		return nil, fmt.Errorf("--health-listener: %w", err)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		switch {
		case !o.listed.Load():
			http.Error(w, "the resources have not been listed yet", http.StatusServiceUnavailable)
		case o.brokers.current.Load().client == nil:
			http.Error(w, "the brokers are out of reach", http.StatusServiceUnavailable)
		default:
			fmt.Fprintln(w, "ok")
		}
	})
	server := &http.Server{Handler: routes, ReadTimeout: healthPatience, WriteTimeout: healthPatience}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			o.logger.Error("The health listener has failed", "error", err)
		}
	}()
	return func() { _ = server.Close() }, nil // the program is ending
}
