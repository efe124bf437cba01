package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// lastStage reads how a Dockerfile's image is run. It refuses what it might take otherwise than Docker does.
func lastStage(path string) (v1.Config, error) {
	config := v1.Config{Labels: map[string]string{}, Volumes: map[string]struct{}{}, ExposedPorts: map[string]struct{}{}}
	text, err := os.ReadFile(path)
	if err != nil {
		return config, err
	}
	_, stage, found := strings.Cut(string(text), "FROM scratch\nCOPY --from=build /rootfs /\n")
	if !found {
		return config, fmt.Errorf("%s: want a last stage that copies /rootfs into scratch", path)
	}
	for line := range strings.Lines(stage) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if err := follow(&config, line); err != nil {
			return config, fmt.Errorf("%s: %q: %w", path, line, err)
		}
	}
	return config, nil
}

func follow(config *v1.Config, line string) error {
	instruction, argument, _ := strings.Cut(line, " ")
	if instruction == "CMD" {
		return json.Unmarshal([]byte(argument), &config.Cmd)
	}
	if strings.ContainsAny(argument, ` "'$\`) {
		return errors.New("want one argument, without quotes or variables")
	}
	switch instruction {
	case "ENV":
		config.Env = append(config.Env, argument)
	case "LABEL":
		key, value, _ := strings.Cut(argument, "=")
		config.Labels[key] = value
	case "USER":
		config.User = argument
	case "WORKDIR":
		config.WorkingDir = argument
	case "VOLUME":
		config.Volumes[argument] = struct{}{}
	case "EXPOSE":
		config.ExposedPorts[argument] = struct{}{}
	default:
		return errors.New("want CMD, ENV, LABEL, USER, WORKDIR, VOLUME or EXPOSE")
	}
	return nil
}
