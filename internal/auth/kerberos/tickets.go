package kerberos

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
	"golang.org/x/sync/singleflight"
)

// replaceAfter is the age at which using a ticket also asks for the next, so that a service's new key is soon in use.
const replaceAfter = time.Minute

type ticket struct {
	messages.Ticket
	key              types.EncryptionKey
	client           name
	fetched, expires time.Time
}

// tickets keeps a ticket for each host, so that logins go on while the KDC is down. Nothing runs between logins; a
// call to the KDC ends by itself, after 5 s for each address.
type tickets struct {
	fetch    func(host string) (ticket, error)
	fetching singleflight.Group
	mu       sync.Mutex
	byHost   map[string]ticket
}

func newTickets(fetch func(host string) (ticket, error)) *tickets {
	return &tickets{fetch: fetch, byHost: map[string]ticket{}}
}

func (t *tickets) get(ctx context.Context, host string) (ticket, error) {
	t.mu.Lock()
	kept := t.byHost[host]
	t.mu.Unlock()
	if time.Now().Before(kept.expires) {
		if time.Since(kept.fetched) >= replaceAfter {
			t.replace(host)
		}
		return kept, nil
	}
	select {
	case result := <-t.replace(host):
		return result.Val.(ticket), result.Err
	case <-ctx.Done():
		return ticket{}, ctx.Err()
	}
}

func (t *tickets) replace(host string) <-chan singleflight.Result {
	return t.fetching.DoChan(host, func() (any, error) {
		var fresh ticket
		err := contained(func() (err error) {
			fresh, err = t.fetch(host)
			return err
		})
		if err == nil {
			t.mu.Lock()
			defer t.mu.Unlock()
			fresh.fetched = time.Now()
			maps.DeleteFunc(t.byHost, func(_ string, old ticket) bool { return old.expires.Before(fresh.fetched) })
			t.byHost[host] = fresh
		}
		return fresh, err
	})
}

// serviceTicket makes each exchange with the KDC itself, because a logged-in gokrb5 client keeps a goroutine running.
func (l login) serviceTicket(service, host string) (ticket, error) {
	begin := l.fromCache
	if l.keytabFile != "" {
		begin = l.fromKeytab
	}
	kdc, t, err := begin()
	if err != nil {
		return ticket{}, err
	}
	defer kdc.Destroy()
	home := t.client.realm
	realm := cmp.Or(l.krb5.ResolveRealm(host), home)
	if realm != home {
		if t, err = t.trade(kdc, name{[]string{"krbtgt", realm}, home}); err != nil {
			return ticket{}, err
		}
	}
	return t.trade(kdc, name{[]string{service, host}, realm})
}

// trade uses a ticket-granting ticket to get one for a service.
func (t ticket) trade(kdc *client.Client, service name) (ticket, error) {
	_, reply, err := kdc.TGSREQGenerateAndExchange(service.principal(), service.realm, t.Ticket, t.key, false)
	part := reply.DecryptedEncPart
	return ticket{Ticket: reply.Ticket, key: part.Key, client: t.client, expires: part.EndTime}, err
}

func (l login) fromKeytab() (*client.Client, ticket, error) {
	keys, err := l.keys()
	if err != nil {
		return nil, ticket{}, err
	}
	me := l.principal
	request, err := messages.NewASReqForTGT(me.realm, l.krb5, me.principal())
	if err != nil {
		return nil, ticket{}, err
	}
	// Active Directory does not answer the FAST negotiation.
	kdc := client.NewWithKeytab(me.withoutRealm(), me.realm, keys, l.krb5, client.DisablePAFXFAST(true))
	reply, err := kdc.ASExchange(me.realm, request, 0)
	return kdc, ticket{Ticket: reply.Ticket, key: reply.DecryptedEncPart.Key, client: me}, err
}

func (l login) fromCache() (*client.Client, ticket, error) {
	cache, err := credentials.LoadCCache(l.cacheFile)
	if err != nil {
		return nil, ticket{}, fmt.Errorf("reading the ticket cache, which must be a file made by kinit: %w", err)
	}
	me := name{cache.GetClientPrincipalName().NameString, cache.GetClientRealm()}
	if l.principal.withoutRealm() != "" && l.principal.String() != me.String() {
		return nil, ticket{}, fmt.Errorf("the ticket cache %s is that of %s, not %s", l.cacheFile, me, l.principal)
	}
	entry, found := cache.GetEntry(name{parts: []string{"krbtgt", me.realm}}.principal())
	if !found || entry.EndTime.Before(time.Now()) {
		return nil, ticket{}, fmt.Errorf("the ticket cache %s has no valid ticket; run kinit", l.cacheFile)
	}
	granting := ticket{key: entry.Key, client: me}
	if err := granting.Unmarshal(entry.Ticket); err != nil {
		return nil, ticket{}, err
	}
	kdc, err := client.NewFromCCache(cache, l.krb5)
	return kdc, granting, err
}
