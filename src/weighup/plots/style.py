"""The colours of every chart. They stay apart for colour-blind readers, and in grey print."""

BLUE, GREY, ORANGE = "#1f5fa8", "#5b6470", "#b45309"
PALETTE = (
    BLUE,
    "#e08a00",
    "#0f8a6c",
    "#b5487f",
    "#56b4e9",
    "#7a5c2e",
    "#6f5bc4",
    "#c23b22",
    "#8a9a00",
    GREY,
)
