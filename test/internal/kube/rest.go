package kube

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"

	"github.com/klamm-io/klamm/test/internal/broker"
)

// Refusal is an answer of the server that is no success.
type Refusal struct {
	Code int
	Body string
}

func (r *Refusal) Error() string { return fmt.Sprintf("%d: %s", r.Code, r.Body) }

// Path is that of an object in the API. Without a name it is the collection, and without a namespace the cluster's.
func Path(apiVersion, kind, namespace, name string) string {
	root := "/apis"
	if apiVersion == "v1" {
		root = "/api"
	}
	if namespace != "" {
		namespace = "namespaces/" + namespace
	}
	plural := strings.ToLower(kind) + "s"
	return path.Join(root, apiVersion, namespace, strings.NewReplacer("policys", "policies", "classs", "classes").Replace(plural), name)
}

// Do makes one call as the administrator. A PATCH is a merge patch.
func (s *Server) Do(method, path string, body Object) (Object, error) {
	contentType := "application/json"
	if method == http.MethodPatch {
		contentType = "application/merge-patch+json"
	}
	return s.call(method, path, contentType, body)
}

// Get returns the object or list at a path, or nil if there is none.
func (s *Server) Get(path string) Object {
	s.t.Helper()
	object, err := s.Do(http.MethodGet, path, nil)
	if refusal, ok := errors.AsType[*Refusal](err); ok && refusal.Code == http.StatusNotFound {
		return nil
	}
	broker.Must(s.t, err)
	return object
}

// Patch merges a change into the object at a path, which may end in /status.
func (s *Server) Patch(path string, change Object) {
	s.t.Helper()
	_, err := s.Do(http.MethodPatch, path, change)
	broker.Must(s.t, err)
}

// Delete asks for the deletion of the object at a path.
func (s *Server) Delete(path string) {
	s.t.Helper()
	_, err := s.Do(http.MethodDelete, path, nil)
	broker.Must(s.t, err)
}

// TryApply applies an object on the server, which refuses unknown fields. It needs its namespace, if its kind has one.
func (s *Server) TryApply(object Object) (Object, error) {
	return s.call(http.MethodPatch, object.Path()+"?fieldManager=test&force=true&fieldValidation=Strict", "application/apply-patch+yaml", object)
}

// Apply applies each document of a YAML text, and waits until the kinds that they define are served.
func (s *Server) Apply(manifests string) {
	s.t.Helper()
	for _, object := range Parse(s.t, manifests) {
		_, err := s.TryApply(object)
		broker.Must(s.t, err)
		if object.Kind() == "CustomResourceDefinition" {
			broker.Await(s.t, object.Name(), func() bool { return s.Get(object.Path()).Condition("Established").Text("status") == "True" })
		}
	}
}

func (s *Server) call(method, path, contentType string, body Object) (object Object, err error) {
	var request []byte
	if body != nil {
		if request, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	answer, err := s.send(method, path, contentType, request)
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", method, path, err)
	}
	err = json.Unmarshal(answer, &object)
	return object, err
}

func (s *Server) send(method, path, contentType string, body []byte) ([]byte, error) {
	request, err := http.NewRequest(method, s.URL+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+s.token)
	request.Header.Set("Content-Type", contentType)
	response, err := s.client.Do(request)
	if err != nil {
		return nil, err
	}
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		err = &Refusal{Code: response.StatusCode, Body: string(answer)}
	}
	return answer, errors.Join(err, response.Body.Close())
}
