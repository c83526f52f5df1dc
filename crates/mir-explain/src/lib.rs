//! Puts the reasons of mir-opt into words and pictures.
