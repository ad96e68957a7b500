//go:build spicy

package main

func init() { flavour = "spicy" }
