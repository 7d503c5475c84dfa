"""The sources that a methods paragraph may cite."""

ENSEMBLE = (
    "Nanni L, Ghidoni S, Brahnam S (2021). Ensemble of convolutional neural networks for bioimage "
    "classification. Applied Computing and Informatics 17:19. doi:10.1016/j.aci.2018.06.002"
)
SVM = (
    "Cortes C, Vapnik V (1995). Support-vector networks. Machine Learning 20:273. "
    "doi:10.1007/BF00994018"
)
TEMPERATURE = (
    "Guo C, Pleiss G, Sun Y, Weinberger KQ (2017). On calibration of modern neural networks. "
    "arXiv:1706.04599"
)
RARE_CLASSES = "Menon AK et al. (2021). Long-tail learning via logit adjustment. arXiv:2007.07314"
SELECTION = (
    "Caruana R, Niculescu-Mizil A, Crew G, Ksikes A (2004). Ensemble selection from libraries of "
    "models. ICML. doi:10.1145/1015330.1015432"
)
BAGS = (
    "Dietterich TG, Lathrop RH, Lozano-Pérez T (1997). Solving the multiple instance problem with "
    "axis-parallel rectangles. Artificial Intelligence 89:31. doi:10.1016/S0004-3702(96)00034-3"
)
ADAPTATION = "Daumé III H (2007). Frustratingly easy domain adaptation. ACL. arXiv:0907.1815"
DISTILLATION = (
    "Hinton G, Vinyals O, Dean J (2015). Distilling the knowledge in a neural network. "
    "arXiv:1503.02531"
)
BOOTSTRAP = (
    "Hesterberg TC (2015). What teachers should know about the bootstrap: resampling in the "
    "undergraduate statistics curriculum. The American Statistician 69:371. "
    "doi:10.1080/00031305.2015.1089789"
)
WILSON = (
    "Wilson EB (1927). Probable inference, the law of succession, and statistical inference. "
    "Journal of the American Statistical Association 22:209. doi:10.1080/01621459.1927.10502953"
)

_LPQ = (
    "local phase quantisation",
    "Ojansivu V, Heikkilä J (2008). Blur insensitive texture classification using local phase "
    "quantization. ICISP. doi:10.1007/978-3-540-69905-7_27",
)
_BSIF = (
    "binarised statistical image features",
    "Kannala J, Rahtu E (2012). BSIF: binarized statistical image features. ICPR, 1363",
)

DESCRIPTORS: dict[str, tuple[str, str]] = {
    "lbp": (
        "local binary patterns",
        "Ojala T, Pietikäinen M, Mäenpää T (2002). Multiresolution gray-scale and rotation "
        "invariant texture classification with local binary patterns. IEEE Transactions on Pattern "
        "Analysis and Machine Intelligence 24:971. doi:10.1109/TPAMI.2002.1017623",
    ),
    "ltp": (
        "local ternary patterns",
        "Tan X, Triggs B (2007). Enhanced local texture feature sets for face recognition under "
        "difficult lighting conditions. LNCS 4778:168. doi:10.1007/978-3-540-75690-3_13",
    ),
    "hog": (
        "histograms of oriented gradients",
        "Dalal N, Triggs B (2005). Histograms of oriented gradients for human detection. CVPR. "
        "doi:10.1109/CVPR.2005.177",
    ),
    "col": (
        "colour statistics",
        "Bianconi F et al. (2013). Performance analysis of colour descriptors for parquet sorting. "
        "Expert Systems with Applications 40:1636",
    ),
    "clbp": (
        "completed local binary patterns",
        "Guo Z, Zhang L, Zhang D (2010). A completed modeling of local binary pattern operator for "
        "texture classification. IEEE Transactions on Image Processing 19:1657. "
        "doi:10.1109/TIP.2010.2044957",
    ),
    "ric": (
        "co-occurring local binary patterns",
        "Nosaka R, Fukui K (2014). HEp-2 cell classification using rotation invariant "
        "co-occurrence among local binary patterns. Pattern Recognition 47:2428",
    ),
    "ahp": (
        "adaptive hybrid patterns",
        "Zhu Z et al. (2015). An adaptive hybrid pattern for noise-robust texture analysis. "
        "Pattern Recognition 48:2592",
    ),
    "let": (
        "LETRIST texture histograms",
        "Song T et al. (2017). LETRIST: locally encoded transform feature "
        "histogram for rotation-invariant texture classification. IEEE Transactions on Circuits "
        "and Systems for Video Technology. doi:10.1109/TCSVT.2017.2671899",
    ),
    "mor": (
        "morphological features",
        "Strandmark P, Ulén J, Kahl F (2012). HEp-2 staining pattern classification. ICPR",
    ),
    "gold": (
        "Gaussians of local descriptors",
        "Serra G, Grana C, Manfredi M, Cucchiara R (2015). GOLD: Gaussians of local descriptors "
        "for image representation. Computer Vision and Image Understanding 134:22",
    ),
    "clm": (
        "a codebookless model",
        "Wang Q et al. (2016). Towards effective codebookless model for image "
        "classification. Pattern Recognition 59:63",
    ),
    **dict.fromkeys(["mlpq", "mlpq-full"], _LPQ),
    **dict.fromkeys(["fbsif", "fbsif-full"], _BSIF),
}
"""What each is called in a sentence, and its source."""

_RESNET = "He K et al. (2016). Deep residual learning for image recognition. CVPR. arXiv:1512.03385"
_VGG = (
    "Simonyan K, Zisserman A (2014). Very deep convolutional networks for large-scale image "
    "recognition. arXiv:1409.1556"
)
_MOBILENET = "Howard A et al. (2019). Searching for MobileNetV3. arXiv:1905.02244"
_DINO = (
    "Oquab M et al. (2023). DINOv2: learning robust visual features without supervision. "
    "arXiv:2304.07193"
)
_UNI = (
    "Chen RJ et al. (2024). Towards a general-purpose foundation model for computational "
    "pathology. Nature Medicine 30:850. doi:10.1038/s41591-024-02857-3"
)

NETWORKS: dict[str, tuple[str, str]] = {
    **{f"resnet{depth}": (f"ResNet-{depth}", _RESNET) for depth in (18, 50, 101)},
    **{f"vgg{depth}": (f"VGG-{depth}", _VGG) for depth in (16, 19)},
    **{f"dinov2-{size}": (f"DINOv2-{size}", _DINO) for size in ("small", "base", "large", "giant")},
    "dinov2_small": ("DINOv2-small", _DINO),
    "efficientnet_b0": (
        "EfficientNet-B0",
        "Tan M, Le QV (2019). EfficientNet: rethinking model scaling for convolutional neural "
        "networks. arXiv:1905.11946",
    ),
    "mobilenetv3": ("MobileNetV3-Large", _MOBILENET),
    "mobilenetv3_small": ("MobileNetV3-Small", _MOBILENET),
    "convnext_tiny": (
        "ConvNeXt-Tiny",
        "Liu Z et al. (2022). A ConvNet for the 2020s. CVPR. arXiv:2201.03545",
    ),
    "alexnet": (
        "AlexNet",
        "Krizhevsky A, Sutskever I, Hinton GE (2012). ImageNet classification with deep "
        "convolutional neural networks. Advances in Neural Information Processing Systems, 1097",
    ),
    "googlenet": (
        "GoogLeNet",
        "Szegedy C et al. (2015). Going deeper with convolutions. CVPR. arXiv:1409.4842",
    ),
    "inception_v3": (
        "Inception-v3",
        "Szegedy C et al. (2015). Rethinking the Inception architecture for computer vision. "
        "arXiv:1512.00567",
    ),
    "inception_resnet_v2": (
        "Inception-ResNet-v2",
        "Szegedy C et al. (2016). Inception-v4, Inception-ResNet and the impact of residual "
        "connections on learning. arXiv:1602.07261",
    ),
    "uni": ("UNI", _UNI),
    "uni2-h": ("UNI2-h, the successor of UNI", _UNI),
    "virchow": (
        "Virchow",
        "Vorontsov E et al. (2024). A foundation model for clinical-grade computational pathology "
        "and rare cancers detection. Nature Medicine 30:2924. doi:10.1038/s41591-024-03141-0",
    ),
    "virchow2": (
        "Virchow2",
        "Zimmermann E et al. (2024). Virchow2: scaling self-supervised mixed magnification models "
        "in pathology. arXiv:2408.00738",
    ),
    "prov-gigapath": (
        "Prov-GigaPath",
        "Xu H et al. (2024). A whole-slide foundation model for digital pathology from real-world "
        "data. Nature 630:181. doi:10.1038/s41586-024-07441-w",
    ),
    "phikon": (
        "Phikon",
        "Filiot A et al. (2023). Scaling self-supervised learning for histopathology with masked "
        "image modeling. medRxiv. doi:10.1101/2023.07.21.23292757",
    ),
    "phikon-v2": (
        "Phikon-v2",
        "Filiot A, Jacob P, Mac Kain A, Saillard C (2024). Phikon-v2, a large and public feature "
        "extractor for biomarker prediction. arXiv:2409.09173",
    ),
}
"""Any other network is named as in the recipe, for the author to cite."""
