package web

import (
	"errors"
	"net/http"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/web/console"
)

var (
	errNotLocal = errors.New("without a login, profiles are served only to this machine, as localhost or a loopback address")
	errNotAdmin = errors.New("this needs Alter on the cluster")
	errFromPage = errors.New("another site may not ask for profiles")
)

func (d doorman) guardProfiles(serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := d.admitToProfiles(r); err != nil {
			refuse(w, err)
			return
		}
		serve(w, r)
	}
}

// admitToProfiles takes no notice of klamm.http.metrics.open.
func (d doorman) admitToProfiles(r *http.Request) error {
	if site := r.Header.Get("Sec-Fetch-Site"); site == "cross-site" || site == "same-site" {
		return errFromPage
	}
	pass, err := d.logIn(r)
	switch {
	case err != nil:
		return err
	case !pass.Identity().Proved && !console.IsLocal(r):
		return errNotLocal
	case !pass.Allows(r.Context(), auth.Request{API: r.Pattern}, onCluster(kmsg.ACLOperationAlter)):
		return errNotAdmin
	}
	return nil
}
