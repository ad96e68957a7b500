package kube

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"time"
)

// A keyPair is a certificate and its key.
type keyPair struct {
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
	// certPEM is the certificate. bothPEM is the certificate followed by the key.
	certPEM, bothPEM []byte
}

// issue returns a key pair that is valid for both a server and a client. Without an authority, it creates a new
// authority.
func issue(authority *keyPair, name, group string, addresses ...net.IP) (*keyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	id := &keyPair{key: key, cert: &x509.Certificate{
		Subject:     pkix.Name{CommonName: name, Organization: []string{group}},
		IPAddresses: addresses,
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().Add(48 * time.Hour),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}}
	if authority == nil {
		authority, id.cert.IsCA, id.cert.BasicConstraintsValid, id.cert.KeyUsage = id, true, true, x509.KeyUsageCertSign
	}
	certDER, certErr := x509.CreateCertificate(rand.Reader, id.cert, authority.cert, key.Public(), authority.key)
	keyDER, keyErr := x509.MarshalECPrivateKey(key)
	id.certPEM = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	id.bothPEM = append(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER}), id.certPEM...)
	return id, errors.Join(certErr, keyErr)
}
