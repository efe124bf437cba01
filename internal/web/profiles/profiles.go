// Package profiles serves Go's profiles. It is apart from web because importing it also puts them on
// http.DefaultServeMux, with no login, which a program that embeds a broker has not asked for.
package profiles

import (
	"net/http"
	"net/http/pprof"
	"strconv"
)

// maxSeconds bounds how long a profile or a trace slows the node.
const maxSeconds = 50

// Serve answers under /debug/pprof/. The command line is not there, since --override may hold a password.
func Serve(w http.ResponseWriter, r *http.Request) {
	if text := r.FormValue("seconds"); text != "" {
		if seconds, err := strconv.Atoi(text); err != nil || seconds < 1 || seconds > maxSeconds {
			http.Error(w, "seconds must be from 1 to "+strconv.Itoa(maxSeconds), http.StatusBadRequest)
			return
		}
	}
	switch r.URL.Path {
	case "/debug/pprof/profile":
		pprof.Profile(w, r)
	case "/debug/pprof/trace":
		pprof.Trace(w, r)
	default:
		pprof.Index(w, r)
	}
}
