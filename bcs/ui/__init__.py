"""The Streamlit pages, the viewer and the HTTP server. No other package imports Streamlit."""
